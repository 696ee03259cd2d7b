import re

import pytest

from fleettools.observe import flags


@pytest.mark.parametrize(
    ("line", "kept"),
    [
        ("--model opus first-prompt", "--model opus"),
        ("--dangerously-skip-permissions first-prompt", "--dangerously-skip-permissions"),
        ("--model=opus --resume abc -n name --worktree w", "--model opus"),
        ("--add-dir a b --verbose -- --model x", "--add-dir a b --verbose"),
        ("--add-dir=a first-prompt", "--add-dir a"),
        ("--append-system-prompt --bare", "--append-system-prompt --bare"),
        ("--not-known-yet value --model", ""),
    ],
)
def test_what_a_resume_keeps(line, kept):
    found = [word for flag, values in flags.parse(line.split()) for word in (flag, *values)]
    assert found == kept.split()


def test_the_table_agrees_with_the_real_cli(bare_box):
    row = r"^  (?:-\w, )?(--[\w-]+)(?:, --[\w-]+)?( <\S+>)?"
    documented = dict(re.findall(row, bare_box.ok("claude", "--help"), re.MULTILINE))
    checked = 0
    for flag, value in documented.items():
        for _, values in flags.parse([flag, "a", "b"]):
            assert len(values) == (0 if not value else 2 if "..." in value else 1), flag
            checked += 1
    assert checked > 30
