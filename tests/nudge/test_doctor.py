import shutil
import signal

from fleettools.core import process
from fleettools.records import watcher
from tests.support.box import until


def test_it_restarts_a_dead_or_a_wedged_watcher_unless_frozen(box):
    assert box.ok("watcher-doctor", "--check") == "OK no watcher is needed"
    session = box.start("one")
    box.ok("nudge", "--sid", "one", "--file", "flag", "woken")
    box.ok("watcher-doctor", "--check")
    for sent, trouble in ((signal.SIGKILL, "not running"), (signal.SIGSTOP, "wedged")):
        (old := box.watcher).signal(sent)
        until(lambda t=trouble: t in box.run("watcher-doctor", "--check").stdout)
        box.fails(1, "watcher-doctor", "--check")
        box.ok("fleet", "freeze", "debugging")
        assert "s: debugging" in box.fails(1, "watcher-doctor")
        assert box.watcher in (False, old)
        box.ok("fleet", "thaw")
        box.ok("watcher-doctor")
        assert box.watcher
        assert not old.alive()
    (box.project / "flag").touch()
    session.hears("woken")
    box.ok("fleet", "down")
    assert not box.watcher


def test_a_running_watcher_whose_heartbeat_has_stopped_is_wedged(monkeypatch):
    monkeypatch.setattr(watcher.DAEMON, "running", lambda: process.me().identity)
    watcher.beat()
    assert watcher.trouble() is None
    monkeypatch.setattr(watcher, "WEDGED_AFTER", 0)
    assert "last heartbeat" in watcher.trouble()


def test_many_starters_leave_one_watcher(box):
    box.start("one")
    racing = [box.spawn("nudge", "--sid", "one", "--in", "1h", f"n{n}") for n in range(6)]
    assert [each.wait() for each in racing] == [0] * 6
    assert box.log("nudge").count("started") == 1
    assert len(box.json("nudge", "--list")["wakes"]) == 6


def test_a_driven_session_that_lost_its_wake_is_re_armed_from_its_task(box):
    driven = box.start("driven", "--goal", "paint the shed", "--drive")
    stopped = box.start("stopped", "--goal", "hello", "--drive")
    box.start("plain", "--goal", "hello")
    for session in (driven, stopped):
        session.hears("Carry on with the task")
    box.ok("nudge", "--stop", "--sid", "stopped")
    shutil.rmtree(box.config / "jobs/nudge/wakes")
    assert box.json("watcher-doctor", "--check", code=1)["dark"] == ["driven"]
    box.ok("watcher-doctor")
    until(lambda: driven.times_heard("paint the shed") == 3)
    box.ok("watcher-doctor", "--check")
