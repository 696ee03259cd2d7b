import json
import os
import shutil
import sys

from tests.support.box import ROOT, Live, until
from tests.support.dummies import Dummy


def pretend_old(session):
    entry = json.loads(session.roster_file.read_text())
    session.roster_file.write_text(json.dumps(entry | {"version": "2.0.0"}))


def test_idle_outdated_sessions_are_rolled_and_an_unknown_one_is_never_aligned(box):
    idle, current = box.start("idle", "--goal", "walrus"), box.start("current", "--goal", "hi")
    busy, finish = box.busy("busy")
    assert box.ok("fleet-deploy").startswith("ALIGNED 3 running")
    pretend_old(idle)
    pretend_old(busy)
    assert "2 behind" in box.fails(1, "fleet-deploy")
    assert "1 of 2 restarted" in box.fails(1, "fleet", "restart", "--outdated")
    assert (idle.alive(), busy.alive(), current.alive()) == (False, True, True)
    again = Live(box, next(row for row in box.sessions() if row["sid"] == idle.sid))
    box.ok("msg", "idle", "hello", "--wait")
    assert (again.pane, "walrus" in box.api.requests(idle.sid)[-1].history) == (idle.pane, True)
    finish.set()
    box.ok("fleet", "wait", "busy")
    box.ok("session-exit", "busy")
    box.ok("fleet-deploy")
    Dummy(box)
    assert box.fails(2, "fleet-deploy").startswith("UNKNOWN")


def test_the_watcher_restarts_itself_on_new_code(box, tmp_path):
    session = box.start("one")
    shutil.copytree(ROOT / "fleettools", code := tmp_path / "code/fleettools")
    box.ok(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    (site,) = tmp_path.glob("venv/lib/*/site-packages")
    libraries = next(path for path in sys.path if path.endswith("site-packages"))
    (site / "copy.pth").write_text(f"{code.parent}\n{libraries}\n")
    os.utime(code / "nudge/desk.py")
    box.spawn(tmp_path / "venv/bin/python", "-I", "-m", "fleettools.nudge.watcher")
    first = until(lambda: box.watcher)
    box.ok("nudge", "--sid", "one", "--file", "flag", "woken")
    assert "BEHIND the watcher" in box.fails(1, "fleet-deploy")
    os.utime(code / "nudge/desk.py")
    until(lambda: box.log("nudge").count("started") == 2)
    assert (box.watcher, "restarts on new code" in box.log("nudge")) == (first, True)
    (box.project / "flag").touch()
    session.hears("woken")
