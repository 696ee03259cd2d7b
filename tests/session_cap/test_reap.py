from fleettools.core import tmux
from tests.support.box import stopped, until


def names(box):
    return sorted(box.ok("tmux", "ls", "-F", "#{session_name}").split())


def dead_panes(box):
    return box.ok("tmux", "lsp", "-aF", "#{pane_dead}").count("1")


def test_only_our_sessions_whose_panes_are_all_dead_go(box):
    dead, _, split = (box.start(name) for name in ("api", "api-worker", "split"))
    box.ok("tmux", "new-window", "-d", "-t", "=split:", "sleep", "600")
    box.ok("tmux", "new", "-ds", "theirs", "read x", ";", "set", "-p", "remain-on-exit", "on")
    box.ok("tmux", "send-keys", "-t", "=theirs:", "Enter")
    dead.kill()
    split.kill()
    until(lambda: dead_panes(box) == 3)
    assert box.json("session-cap", "reap", "-n")["removed"] == ["api"]
    assert "api" in names(box)
    assert box.json("session-cap", "reap")["removed"] == ["api"]
    assert names(box) == ["api-worker", "split", "theirs"]
    assert "REAP OK removed 1" in box.log("session-cap")


def test_a_pane_that_comes_alive_after_the_reading_keeps_its_session(box):
    session = box.start("one")
    session.kill()
    until(lambda: dead_panes(box) == 1)
    (pane,) = tmux.panes(str(box.tmux.socket_path))
    box.ok("tmux", "split-window", "-t", pane.id, "sleep", "600")
    assert not tmux.kill_if_dead(pane)
    assert names(box) == ["one"]


def test_no_server_is_nothing_to_do_but_no_tmux_or_a_hung_one_is_not(bare_box):
    assert bare_box.ok("session-cap", "reap") == "OK removed 0 tmux sessions"
    assert "not on PATH" in bare_box.fails(2, "session-cap", "reap", env=bare_box.without("tmux"))
    bare_box.terminal("cat")
    with stopped(bare_box.tmux_pid):
        bare_box.fails(2, "session-cap", "reap")
