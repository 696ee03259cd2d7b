import re

import psutil
import pytest

from fleettools.core import process
from tests.support.box import until


@pytest.fixture
def canon(bare_box):
    """A checkout of a remote that is one commit ahead of it."""
    box = bare_box
    box.commit(box.home / "remote", skills__a="one", **{".gitignore": "ignored"})
    box.ok("git", "clone", box.home / "remote", checkout := box.home / "My-Canon")
    box.commit(box.home / "remote", skills__a="two", new="new", ignored="theirs")
    box.set("doctrine.checkouts", "~/My-Canon")
    return checkout


def contents(folder):
    return {p: p.read_bytes() for p in folder.rglob("*") if p.is_file() and ".git" not in p.parts}


def both(box, code, state):
    """What a run says, which --status must then say too."""
    said = box.fails(code, "doctrine-pull")
    for line in (said, box.fails(code, "doctrine-pull", "--status")):
        assert line.startswith(f"{state} health={'bad' if code else 'ok'}")
    return said


def test_advanced_then_current_then_dead(bare_box, canon):
    assert "JOB_DEAD" in bare_box.fails(2, "doctrine-pull", "--status")
    assert re.search(
        "My-Canon [0-9a-f]{7} FRESHNESS UNKNOWN", bare_box.ok("loop-doctor", "--version")
    )
    assert bare_box.git(canon, "rev-list", "--count", "origin/main") == "1"
    (canon / "mine").write_text("not in the way")
    bare_box.ok("fleet", "freeze")
    bare_box.fails(1, "doctrine-pull")
    bare_box.ok("fleet", "thaw")
    both(bare_box, 0, "ADVANCED")
    assert "doctrine-pull: Fast-forward" in bare_box.git(canon, "reflog", "-1")
    both(bare_box, 0, "CURRENT")
    assert "0 behind origin/main" in bare_box.ok("loop-doctor", "--version")
    (record,) = bare_box.config.glob("jobs/doctrine-pull/*.json")
    with bare_box.editing(record) as planted:
        planted["at"] -= 1801
        planted["fetched_at"] -= 1801
    assert "JOB_DEAD health=bad" in bare_box.fails(2, "doctrine-pull", "--status")
    assert bare_box.ok("loop-doctor", "--version").endswith("FRESHNESS UNKNOWN")


@pytest.mark.parametrize("obstacle", ["skills/a", "new", "ignored", "branch", "diverged", "list"])
def test_it_is_refused_and_no_local_file_changes(bare_box, canon, obstacle):
    bare_box.git(canon, "config", "merge.autoStash", "true")
    expected = {"branch": "not on main", "diverged": "diverged", "list": "changes ignored, new"}
    if obstacle == "branch":
        bare_box.git(canon, "switch", "-c", "side", "--track", "origin/main")
    elif obstacle == "diverged":
        bare_box.commit(canon, local="mine")
    elif obstacle == "list":
        bare_box.set("doctrine.allow", '{"~/My-Canon" = ["skills/"]}')
    else:
        (canon / obstacle).write_text("mine")
    before, head = contents(canon), bare_box.git(canon, "rev-parse", "HEAD")
    assert expected.get(obstacle, obstacle) in both(bare_box, 1, "BEHIND_REFUSED")
    assert (contents(canon), bare_box.git(canon, "rev-parse", "HEAD")) == (before, head)
    assert bare_box.git(canon, "stash", "list") == ""
    assert obstacle == "branch" or "1 BEHIND origin/main" in bare_box.ok("loop-doctor", "--version")


def test_a_hanging_remote_is_running_then_hung_and_leaves_no_process(bare_box, canon):
    hang = f"echo $$ > {bare_box.home}/pid; exec sleep 600 #"
    bare_box.git(canon, "config", "remote.origin.uploadpack", hang)
    before, run = contents(canon), bare_box.spawn("doctrine-pull")
    until(lambda: (pid := bare_box.home / "pid").exists() and pid.read_text())
    assert bare_box.fails(2, "doctrine-pull", "--status").startswith("RUNNING health=bad")
    bare_box.set("doctrine.timeout", "0.5s")
    until(lambda: bare_box.run("doctrine-pull", "--status").stdout.startswith("HUNG"))
    for each in (psutil.Process(run.pid), *psutil.Process(run.pid).children(recursive=True)):
        each.kill()
    run.wait()
    assert "died half way" in bare_box.fails(2, "doctrine-pull", "--status")

    both(bare_box, 2, "HUNG")
    until(lambda: not process.find(int((bare_box.home / "pid").read_text())))
    assert contents(canon) == before
    bare_box.git(canon, "config", "remote.origin.uploadpack", "false")
    both(bare_box, 2, "FAILED")


def test_a_branch_that_has_gone_from_the_remote_is_not_current(bare_box, canon):
    bare_box.set("doctrine.branches", '{"~/My-Canon" = "main"}')
    bare_box.git(bare_box.home / "remote", "branch", "-m", "main", "trunk")
    assert "has gone" in both(bare_box, 1, "BEHIND_REFUSED")
