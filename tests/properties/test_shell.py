"""The reader of shell lines, against what bash really writes."""

import os
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleettools.lane_scratch import shell
from tests.properties.tools import new_home, share, soup

PIECES = [*"'\"`\\$(){}<>|&;#~= \n", *"<< <<- $( (( [[ ]] ${ $S S= cd tee if fi E a /".split()]

# Every folder has an x and a y. Each @ becomes one of NAMES, and each % a name not yet used.
SETUP = "S=x; N=n; G='x/% y'; "
NAMES = r"""% '% b' "% b" %\ b %"'"b '%'$N "$S/%" ${S}/% "$S"'/%' x/% ~/% '~'% $HOME/% "$PWD/%"
    %=b %#b '%$b' %\$b "%\"b" "%\b" '%>b' '%;(' é% 2% $S/%""".replace(" b", "\0b").split()
NAMES = [*(name.replace("\0", " ") for name in NAMES), "%\\\nb"]
WRITES = [
    *"echo > @|echo >@|echo 2>@|echo >> @|echo 2>>@|echo &>@|> @ echo|echo >@ 2>&1".split("|"),
    *"tee @|tee -a @|tee @ -a|tee -ia @|tee -- @ @|tee @ 2>/dev/null|tee @ <<< b".split("|"),
    "echo >| @",
    "echo >& %",
    "echo | tee @ >&2",
    "S=z tee @",
    "echo \\\n > @",
    "tee >(cat) @",
]
OTHERS = [
    *"cd x|cd ./x/|cd ~|cd|cd -- x|cd x 2>&1|S=y|S=~|export S=y|S=z true|echo S=z".split("|"),
    "echo '>' b \"> b\" \\> b",
    "echo $((2 > 1)) ${S:+>b}",
    "((2 > 1))",
    "[[ b > a && c > b ]]",
    "echo '<<E' $((1<<2))",
    "cat </dev/null",
    "cat <<< '> b'",
    "echo \"$(echo ')' \"> b\")\" `echo ';'` $'\\'> b'",
]
LINES = [
    "true # it's > b\n",
    "cat <<E >@\nit's > b\n E\nE\n",
    "cat <<-'E-1' | tee @\n\t$(> b\n\tE-1\n",
    'cat <<A <<"B"\n> b\nA\n> c\nB\n',
    'echo "$(cat <<\'E\'\n"a" > b\nE\n)" > @\n',
    "cat > @ <<E\nE\n",
]
AROUND = [
    "( ^ );",
    "{ ^ };",
    "{ ^ } > @;",
    "{ ^ } | cat;",
    "true && { ^ } & wait;",
    'echo "$( ^ )";',
]
# What is changed in these, or written to through them, may be left out.
UNSURE_AROUND = [
    "if true; then ^ fi;",
    "if false; then cd y; S=z; else ^ fi;",
    "for S in y; do ^ done;",
    "case b in a) cd y;; b) ^ esac;",
    "echo | { ^ };",
]
UNSURE = [
    *"true || cd y;!S=$(echo y);!read S <<< y;!cd x; cd -;!pushd x; popd;".split("!"),
    *"f() { cd y; };!S+=/y;!S=(y);!echo > $(echo %);!tee %{a,b};!tee $G;".split("!"),
]


def scripts(lines, around):
    simple = st.tuples(
        st.sampled_from(WRITES) | st.sampled_from(OTHERS), st.sampled_from([";", "\n", " && true;"])
    ).map("".join)
    return st.recursive(
        simple | simple.map(str) | st.sampled_from(lines),
        lambda inner: (
            st.lists(inner, min_size=2, max_size=4).map(" ".join)
            | st.builds(lambda outer, x: outer.replace("^", x), st.sampled_from(around), inner)
        ),
        max_leaves=8,
    )


@st.composite
def named(draw, script):
    first, *parts = (SETUP + draw(script) + " echo > $S/%").split("@")
    first, *parts = "".join([first, *(draw(st.sampled_from(NAMES)) + p for p in parts)]).split("%")
    return "".join([first, *(f"f{at}_{part}" for at, part in enumerate(parts))])


def run_and_read(line):
    """What bash wrote and what we read: each file, and whether it was only appended to."""
    with new_home() as root, pytest.MonkeyPatch.context() as patch:
        folders = [root / name for name in ("work", "home", "x", "y")]
        for folder in folders:
            folder.mkdir()
        for folder in folders:
            for name in "xy":
                (folder / name).symlink_to(root / name)
        patch.setenv("HOME", str(root / "home"))

        def bash():
            quiet = dict.fromkeys(("stdin", "stdout"), subprocess.DEVNULL)
            command = ["bash", "-c", line]
            subprocess.run(command, cwd=folders[0], stderr=subprocess.PIPE, timeout=20, **quiet)
            return [path for folder in folders for path in folder.iterdir() if path.is_file()]

        for path in bash():
            path.write_text("before")
        wrote = {str(path): path.read_text().startswith("before") for path in bash()}
        found = shell.written(line, str(folders[0]))
        return wrote, {os.path.realpath(p): adds for p, adds in found if p != "/dev/null"}


def gnu_tee_and_a_recent_bash():
    probe = "((BASH_VERSINFO >= 4)) && tee --version"
    return subprocess.run(["bash", "-c", probe], capture_output=True).returncode == 0


needs_bash = pytest.mark.skipif(not gnu_tee_and_a_recent_bash(), reason="needs bash 4 and GNU tee")


@needs_bash
@share(0.8)
@given(named(scripts(LINES, AROUND)))
def test_a_plain_line_is_read_as_bash_runs_it(line):
    wrote, read = run_and_read(line)
    assert read == wrote


@needs_bash
@share(0.5)
@given(named(scripts(UNSURE, AROUND + UNSURE_AROUND)))
def test_no_file_is_named_that_bash_does_not_write(line):
    wrote, read = run_and_read(line)
    assert read.items() <= wrote.items()


@share(3)
@given(soup(*PIECES, "> ", "\0", most=20))
def test_any_text_gives_whole_paths_or_none(line):
    for path, _ in shell.written(line, "/w"):
        assert path.startswith("/")
        assert "\0" not in path


@pytest.mark.parametrize(
    ("line", "found"),
    [
        ("make | tee log 2>/dev/null", "/dev/null /w/log"),
        ("(cd /t && make > a); echo > b", "/t/a /w/b"),
        ("cd /t | cat; cd /u & echo > a", "/w/a"),
        ("cd /t; cd -; echo > a", ""),
        ("[[ a > b ]] && ((c > d)) && echo $((e > f))", ""),
        ("tee -ai a; tee -- -b c=d", "/w/a+ /w/-b /w/c=d"),
        ("S=/t; S=/u make; echo S=/v > $S/a", "/t/a"),
        ("S=/t; export S=/u; echo > $S/'a b'", "/u/a b"),
        ("if x; then S=/t; else S=/u; fi; echo > $S/a", ""),
        ("cat <<'END-1'\na > b\nEND-1\necho >& c", "/w/c"),
        ("echo >& '$a' >&2 2>&-", ""),
        ("echo '<<E'\necho > a\nE", "/w/a"),
        ('git commit -m "$(cat <<\'E\'\nsay "a > b" (twice)\nE\n)" > log', "/w/log"),
        ('echo > "a\\\nb" > *.txt', "/w/ab"),
        ("S=a;" + "S=$S$S;" * 24 + "echo > $S", ""),
        ("echo > a;" + "$(" * 5000, "/w/a"),
    ],
    ids=lambda text: text[:30],
)
def test_lines_that_are_easy_to_misread(line, found):
    assert " ".join(path + "+" * adds for path, adds in shell.written(line, "/w")) == found
