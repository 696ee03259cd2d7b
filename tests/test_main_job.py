"""The whole loop, on the real CLI."""

from fleettools.rehearsal.stand_in import Reply
from tests.support.box import Live, stopped, until


def test_the_loop_under_a_cap_of_two(box):
    box.cap(2)
    one, two = box.start("one", "--goal", "remember the walrus"), box.start("two")
    assert "2 of 2 sessions" in box.fails(75, "start-operator", "three")
    assert not (box.config / "jobs/tasks/three").exists()
    assert sorted(session.name for session in box.tmux.sessions) == ["one", "two"]

    two.type("half a thought")
    box.api.script("ping", Reply("pong"))
    assert box.ok("msg", two.sid, "ping", "--wait") == "pong"
    assert "draft" in box.fails(1, "session-exit", two.sid)
    assert "❯\xa0half a thought" in two.screen()
    assert not any("half a thought" in news for news in two.heard())

    box.ok("session-exit", one.sid)
    assert not one.alive()
    again = Live(box, box.json("session-resume", one.sid))
    box.ok("msg", one.sid, "still there?", "--wait")
    assert again.sid == one.sid
    assert box.api.requests(one.sid)[-1].history.count("remember the walrus") == 1

    box.fails(1, "session-cap", "check")
    two.kill()
    assert two.roster_file.exists()
    assert box.ok("session-cap", "check") == "OK 1 of 2 sessions"


def test_with_tmux_missing_the_fleet_is_still_seen(box):
    session = box.start("one", "--goal", "hello")
    env = box.without("tmux")
    status = box.json("fleet", "status", code=2, env=env)
    assert [row["sid"] for row in status["sessions"]] == [session.sid]
    assert box.ok("session-cap", "check", env=env) == "OK 1 of 50 sessions"
    box.ok("msg", session.sid, "the inbox needs no tmux", "--wait", env=env)
    for command in ("fleet up", "start-operator two", "session-exit one", "find-pane one"):
        assert "tmux is not on PATH; install it with: " in box.fails(2, *command.split(), env=env)
    assert session.alive()


def test_with_tmux_hung_no_tool_hangs_or_sees_nothing(box):
    session = box.start("one")
    commands = ["fleet status", "find-pane one", "session-exit one", "start-operator two"]
    with stopped(box.tmux_pid):
        running = [box.spawn(*command.split()) for command in commands]
        outputs = [each.communicate(timeout=60)[0] for each in running]
        assert box.ok("session-cap", "check") == "OK 1 of 50 sessions"
    assert [each.returncode for each in running] == [2, 2, 2, 2]
    assert all("tmux did not answer" in output for output in outputs)
    assert session.sid in outputs[0]
    assert [row["sid"] for row in until(box.sessions)] == [session.sid]


def test_a_broken_roster_file_is_never_an_empty_fleet(box):
    session = box.start("one", "--goal", "hello")  # until a turn is over, it may write that again
    session.roster_file.write_text('{"pid": ')
    (row,) = box.json("fleet", "status", code=2)["sessions"]
    assert (row["pid"], row["state"]) == (session.pid, "unknown")
    for command in ("session-cap check", "session-pulse", "msg one hi", "session-exit one"):
        assert session.roster_file.name in box.fails(2, *command.split())
    assert "live session" in box.fails(1, "start-operator", "one")
    assert "CAP UNCHECKED" in box.fails(0, "start-operator", "two")

    session.roster_file.unlink()
    assert "is missing, though its process runs" in box.fails(2, "fleet", "status")
