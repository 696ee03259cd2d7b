"""The three ways in: a fresh clone, a built wheel and a git URL. These reach the package index."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from fleettools.cli import TOOLS
from fleettools.core import process
from fleettools.rehearsal.stand_in import Reply, shell
from tests.support.box import ROOT, until


@pytest.fixture
def clone(bare_box):
    """The working tree, committed to a repository whose path has a space."""
    path = bare_box.root / "my clone"
    unwanted = shutil.ignore_patterns(".git", ".venv*", "__pycache__", ".*_cache")
    shutil.copytree(ROOT, path, symlinks=True, ignore=unwanted)
    git = ["git", "-C", path, "-c", "user.name=a", "-c", "user.email=a@b"]
    for step in (["init"], ["add", "."], ["commit", "-mx"]):
        bare_box.ok(*git, *step)
    return path


@pytest.fixture
def online(bare_box, package_index):
    """The sandbox's environment, with this Python first on PATH and a way to the index."""
    (bare_box.bin / "python3").symlink_to(os.path.realpath(sys.executable))
    return {"HTTPS_PROXY": "", "NO_PROXY": "", "PIP_COMPILE": "0"} | package_index


def use_tools_in(box, folder):
    for name in TOOLS:
        (box.bin / name).unlink()
        (box.bin / name).symlink_to(folder / name)


def runs_the_loop(box, installation):
    settings = json.loads((box.config / "settings.json").read_text())
    assert str(installation) in settings["hooks"]["Stop"][0]["hooks"][0]["command"]
    session = box.start("one", "--goal", "hello")
    assert box.ok("msg", "one", "again", "--wait") == "ok"
    assert session.row()["context_window"], "the Stop hook has not run"
    box.ok("session-exit", "one")


def test_a_fresh_clone_sets_itself_up_once_and_again_after_a_move(bare_box, clone, online):
    first_uses = [bare_box.spawn(clone / "bin/fleet", "up", env=online) for _ in range(2)]
    outputs = [each.communicate()[0] for each in first_uses]
    assert [each.returncode for each in first_uses] == [0, 0], outputs
    assert "".join(outputs).count("Setting up") == 1
    use_tools_in(bare_box, bare_box.home / ".local/bin")
    runs_the_loop(bare_box, clone)
    assert bare_box.ok("git", "-C", clone, "status", "--porcelain") == ""

    moved = clone.rename(bare_box.root / "moved")
    offline = bare_box.json(moved / "bin/session-cap", "check", code=2, env={"PIP_NO_INDEX": "1"})
    assert offline["verdict"] == "could-not-look"
    bare_box.ok(moved / "bin/fleet", "up", env=online)
    assert bare_box.ok("session-cap", "check") == "OK 0 of 50 sessions"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout(bare_box, clone, online, source):
    venv, dist = bare_box.root / "venv", bare_box.root / "dist"
    wanted = f"git+{clone.as_uri()}"
    if source == "wheel":
        bare_box.ok(sys.executable, "-m", "build", "--outdir", dist, clone, env=online)
        (wanted,) = dist.glob("*.whl")
    bare_box.ok(sys.executable, "-m", "venv", venv)
    bare_box.ok(venv / "bin/pip", "install", wanted, env=online)
    shutil.rmtree(clone)
    use_tools_in(bare_box, venv / "bin")
    bare_box.ok("fleet", "up")
    assert not Path(bare_box.home / ".local/bin").exists()
    runs_the_loop(bare_box, venv)
    assert bare_box.ok("fleet", "job", "host-headroom") == "OK ran host-headroom"
    assert "[rehearsal]" in bare_box.fails(2, "fleet", "demo")


def test_sessions_work_on_through_an_upgrade_and_the_deletion_of_the_clone(bare_box, clone, online):
    box, used = bare_box, bare_box.root / "used"
    box.ok("git", "clone", clone, used)
    box.set("schedule.manager", "built-in")
    box.ok(used / "bin/fleet", "up", "--statusline", env=online)
    use_tools_in(box, box.home / ".local/bin")
    box.api.script("run it", shell("echo $((6 * 7))"), lambda request: Reply(request.news))
    session, finish = box.busy("one")
    box.ok("msg", "--queue", "one", "from before")

    def daemons():
        records = (box.config / f"jobs/{name}/process.json" for name in ("nudge", "scheduler"))
        return [json.loads(record.read_text()) for record in records]

    before = daemons()
    box.commit(clone, **{"fleettools__newer.py": ""})
    box.git(used, "pull")
    box.ok("fleet", "up")
    assert all(old["code"] != new["code"] for old, new in zip(before, daemons(), strict=True))
    finish.set()
    session.hears("from before")
    assert session.times_heard("from before") == 1

    running = [process.Identity(**each["process"]) for each in daemons()]
    shutil.rmtree(used)
    session.enter("run it")
    until(lambda: "42" in session.screen())
    assert "error" not in session.screen().lower()
    until(lambda: not any(each.alive() for each in running), timeout=90)
