from tests.support.box import until
from tests.support.dummies import Dummy


def watching(box):
    return box.ok("tmux", "list-clients", "-F", "#{pane_id}")


def test_it_attaches_from_outside_and_then_walks_through_those_in_need(bare_box):
    box = bare_box
    panes = [box.terminal("exec sleep 600") for _ in range(3)]
    pids = [int(box.ok("tmux", "display", "-pt", pane, "#{pane_pid}")) for pane in panes]
    idle = Dummy(box, pid=pids[0])
    assert "no session needs you" in box.fails(1, "fleet", "attach", "--next")
    assert "attach-session" in box.fails(1, "fleet", "attach", idle.sid)
    Dummy(box, pid=pids[1], status="waiting", ago=5)
    Dummy(box, pid=pids[2], status="waiting", ago=60)

    box.ok("tmux", "-L", "desk", "new-session", "-d", f"fleet attach {idle.sid}")
    until(lambda: watching(box) == panes[0])
    box.ok("tmux", "bind-key", "-n", "F5", "run-shell", "fleet attach --next")
    for expected in (panes[2], panes[1], panes[2]):
        box.ok("tmux", "-L", "desk", "send-keys", "F5")
        until(lambda expected=expected: watching(box) == expected)
