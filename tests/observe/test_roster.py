import os
import sys
import time

import pytest

from tests.support.box import until
from tests.support.dummies import Dummy


def test_it_holds_every_kind_of_session_and_starts_no_claude(box):
    ours, by_hand, elsewhere = box.start("ours"), box.by_hand(), box.by_hand(server="other")
    box.hold("hold print")
    printing = box.spawn("claude", "-p", "hold print")
    box.ok("claude", "--bg", "--name", "behind", "hello")
    until(lambda: len(box.sessions()) == 5)

    rows = box.json("fleet", "status", env=box.without("claude"))["sessions"]
    kinds = {row["pid"]: (row["kind"], row["pane"]) for row in rows}
    assert kinds.pop(ours.pid) == ("interactive", ours.pane)
    assert kinds.pop(by_hand.pid) == ("interactive", by_hand.pane)
    assert kinds.pop(elsewhere.pid) == ("interactive", "%0")
    assert kinds.pop(printing.pid) == ("print", None)
    assert list(kinds.values()) == [("background", None)]
    assert box.json("find-pane", elsewhere.sid)["tmux_socket"].endswith("/other")


def test_a_reused_pid_is_not_a_session(bare_box):
    long_ago = int((time.time() - 600) * 1000)
    stale = {"procStart": "1"} if sys.platform == "linux" else {}
    impostor = Dummy(bare_box, startedAt=long_ago, **stale)
    assert bare_box.ok("session-cap", "check") == "OK 0 of 50 sessions"
    bare_box.fails(1, "session-exit", impostor.sid)
    assert impostor.child.poll() is None


def test_without_start_ticks_the_start_time_decides(bare_box):
    session = Dummy(bare_box, procStart="Sat Jan  2 17:00:00 2027")
    assert len(bare_box.sessions()) == 1
    session.update(startedAt=int((time.time() - 600) * 1000))
    assert bare_box.sessions() == []


def test_what_is_not_a_session_is_passed_over(bare_box):
    Dummy(bare_box, kind="bg", spare=True)
    dead, reused = Dummy(bare_box), Dummy(bare_box)
    dead.kill()
    for broken in (dead, reused):
        broken.roster_file.write_text("")
    os.utime(reused.roster_file, (0, 0))
    (bare_box.config / "sessions/123.key").write_text("beside them")
    assert bare_box.ok("session-cap", "check") == "OK 0 of 50 sessions"


def test_a_roster_that_cannot_be_listed_is_not_empty(bare_box):
    (bare_box.config / "sessions").write_text("a file")
    for command in ("session-cap check", "fleet status", "session-pulse", "msg x y"):
        assert "cannot list" in bare_box.fails(2, *command.split())


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux hides processes so")
def test_from_inside_a_sandbox_that_hides_processes_the_fleet_is_not_empty(bare_box):
    here = Dummy(bare_box, pidDomain=f"linux:x:{os.readlink('/proc/self/ns/pid')}")
    assert "1 of 50" in bare_box.ok("session-cap", "check", env=here.env)
    here.update(pidDomain="linux:x:pid:[1]")
    assert "sandbox.excludedCommands" in bare_box.fails(2, "session-cap", "check", env=here.env)


def test_a_name_that_was_cut_inside_a_character_hides_no_session(bare_box):
    Dummy(bare_box, name="fix \ud83d")
    assert bare_box.json("fleet", "status")["sessions"][0]["name"] == "fix \ufffd"
