import pytest

from fleettools.act import keyboard
from fleettools.core import tmux
from fleettools.core.verdict import CouldNotLook
from fleettools.observe import roster
from fleettools.rehearsal.stand_in import Limit, ToolCall, shell
from tests.support import mac
from tests.support.box import Live, until
from tests.support.dummies import Dummy


def refuses(box, session, cause):
    assert cause in box.fails(1, "session-exit", session.sid, "-n")
    assert cause in box.fails(1, "session-exit", session.sid)
    assert session.alive()
    assert "/exit" not in session.screen()


def test_a_session_started_by_hand_leaves_its_shell_behind(box):
    session = box.by_hand(prompt="hello")
    box.ok("session-exit", session.sid, "-n")
    assert session.alive()
    box.ok("session-exit", session.sid)
    assert not session.alive()
    before = until(lambda: "bash-" in (shown := session.screen()).splitlines()[-1] and shown)
    assert "not running" in box.fails(1, "session-exit", session.sid)
    assert session.screen() == before


def test_it_refuses_a_working_session(box):
    refuses(box, box.busy("one")[0], "mid-turn")


def test_it_refuses_a_dialog(box):
    box.api.script("write", ToolCall("Write", {"file_path": f"{box.project}/a", "content": ""}))
    session = Live(box, box.json("start-operator", "one", "--goal", "write"))
    session.reaches("waiting")
    refuses(box, session, "dialog")
    assert not (box.project / "a").exists()


def test_it_refuses_a_draft_typed_or_stashed_and_another_view(box):
    session = box.start("one", "--goal", "hello")
    session.press("C-o")
    until(lambda: "detailed transcript" in session.screen())
    refuses(box, session, "no input line")
    session.press("C-o")
    until(lambda: "detailed transcript" not in session.screen())
    session.type("my draft")
    refuses(box, session, "draft")
    session.press("C-s")
    until(lambda: "stashed" in session.screen())
    refuses(box, session, "draft")


def test_it_refuses_background_work(box):
    box.api.script("serve", shell("sleep 600", background=True))
    refuses(box, box.start("one", "--goal", "serve"), "background shell")


def test_it_backs_out_when_claude_knows_of_a_cron_that_no_hook_reported(bare_box):
    bare_box.api.script("plan", ToolCall("CronCreate", {"cron": "7 3 * * *", "prompt": "tick"}))
    session = bare_box.start("one", "--goal", "plan")
    assert "so it stays" in bare_box.fails(1, "session-exit", "one")
    assert session.row()["state"] == "idle"


def test_it_refuses_when_keys_would_reach_other_panes(box):
    session = box.start("one")
    session.tmux.cmd("set-option", "-w", "-t", session.pane, "synchronize-panes", "on")
    refuses(box, session, "synchronized")


def test_it_refuses_to_let_exit_delete_a_worktree(box):
    box.ok("git", "init")
    box.ok("git", "-c", "user.name=a", "-c", "user.email=a@b", "commit", "--allow-empty", "-mx")
    session = box.start("one", "--", "--worktree", "side")
    refuses(box, session, "worktree")
    assert session.row()["branch"] == "worktree-side"


def test_it_refuses_a_session_that_it_cannot_type_to(bare_box):
    assert "not in a tmux pane" in bare_box.fails(1, "session-exit", Dummy(bare_box).sid)
    printing = Dummy(bare_box, entrypoint="sdk-cli")
    assert "run by a program" in bare_box.fails(1, "session-exit", printing.sid)


def type_around(session, paste, *what):
    session.type("wa")
    paste(*what)
    until(lambda: "wa/exit" in session.screen())
    session.press("-l", "it")


def test_enter_is_not_pressed_when_a_person_types_at_the_same_moment(box, monkeypatch):
    session, paste = box.start("one"), tmux.paste
    monkeypatch.setenv("HOME", str(box.home))
    monkeypatch.setattr(keyboard, "ECHO_TIMEOUT", 1)
    monkeypatch.setattr(tmux, "paste", lambda *what: type_around(session, paste, *what))
    with pytest.raises(CouldNotLook, match="Enter was not pressed"):
        keyboard.submit(roster.of_process(session.pid), "/exit")
    until(lambda: "❯\xa0wa/exitit" in session.screen())
    assert session.heard() == []


def test_it_closes_the_usage_limit_dialog(box):
    box.api.script("spend", Limit("seven_day", 72 * 3600))
    session = box.start("one")
    box.ok("msg", "one", "spend")
    until(lambda: "Stop and wait" in session.screen() and not session.row()["wakes"])
    box.ok("session-exit", "one")
    assert not session.alive()


def test_a_background_session_is_stopped_and_can_be_resumed(box):
    box.ok("claude", "--bg", "--model", "haiku", "remember the walrus")
    until(box.api.requests)
    (row,) = until(lambda: [row for row in box.sessions() if row["state"] == "idle"])
    assert "claude attach" in box.ok("fleet", "attach", row["sid"], "-n")
    box.ok("session-exit", row["sid"])
    assert box.sessions() == []
    again = Live(box, box.json("session-resume", row["sid"]))
    box.ok("msg", again.sid, "hello", "--wait")
    request = box.api.requests(row["sid"])[-1]
    assert ("walrus" in request.history, "haiku" in request.body["model"]) == (True, True)


def test_exit_is_taken_back_out_of_a_draft_that_began_just_before_it(box):
    session, real = box.start("one"), (box.bin / "tmux").resolve()
    (box.bin / "tmux").unlink()
    race = f'case "$*" in *paste-buffer*) {real} send-keys -t {session.pane} -l "my draft";; esac'
    mac.program(box.bin, "tmux", f'{race}\nexec {real} "$@"')
    assert "taken back" in box.fails(1, "session-exit", "one")
    until(lambda: "❯\xa0my draft" in map(str.rstrip, session.screen().splitlines()))


def test_an_exit_that_was_killed_before_enter_is_finished_by_the_next(box):
    session, real = box.start("one"), (box.bin / "tmux").resolve()
    (box.bin / "tmux").unlink()
    fatal = '[ -e killed ] || case "$*" in *Enter) touch killed; kill -9 $PPID; exit;; esac'
    mac.program(box.bin, "tmux", f'{fatal}\nexec {real} "$@"')
    box.fails(-9, "session-exit", "one")
    box.ok("session-exit", "one")
    assert not session.alive()
