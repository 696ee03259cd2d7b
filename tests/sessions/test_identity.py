from fleettools.rehearsal.stand_in import shell
from tests.support.box import until


def test_session_id_and_ctx_know_the_session_that_they_run_in(box):
    detached = "(sh -c 'until [ -e go ]; do sleep 0.05; done; session-id > out' &) >/dev/null 2>&1"
    box.api.script("who", shell(f"env -u CLAUDE_PID session-id; fleet ctx; {detached}"))
    session = box.start("one", "--goal", "who")
    assert session.heard()[-1].split()[:3:2] == [session.sid, "tokens"]
    (box.project / "go").touch()
    until(lambda: box.run("cat", "out").stdout == f"{session.sid}\n")


def test_outside_a_session_stale_variables_prove_nothing(box):
    session = box.start("one")
    done = box.run("session-id", env={"CLAUDE_CODE_SESSION_ID": session.sid})
    assert (done.returncode, done.stdout) == (1, "")
    assert box.at_terminal(f"CLAUDE_PID={session.pid} session-id")[0] == 1
    box.fails(1, "fleet", "ctx")


def test_find_pane_ignores_names_and_viewers(box):
    session = box.by_hand("--name", "real")
    session.tmux.cmd("rename-session", "-t", session.pane, "renamed")
    box.ok("tmux", "new-session", "-ds", "real", "env -u TMUX tmux attach -t renamed")
    assert box.ok("find-pane", session.sid) == session.pane

    box.ok("claude", "--bg", "hello")
    (worker,) = until(lambda: [row for row in box.sessions() if row["kind"] == "background"])
    box.terminal(f"claude attach {worker['sid'][:8]}")
    assert "not in a tmux pane" in box.fails(1, "find-pane", worker["sid"])


def test_a_server_whose_socket_was_deleted_is_could_not_look(box):
    session = box.start("one")
    box.ok("rm", session.tmux.socket_path)
    box.fails(2, "find-pane", "one")
