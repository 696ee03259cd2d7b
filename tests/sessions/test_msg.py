import json
import shlex
import socket
import sys
import threading

import pytest

from fleettools.act import speak
from fleettools.core.verdict import CouldNotLook
from fleettools.observe import roster
from fleettools.rehearsal.stand_in import Reply, ToolCall, shell
from tests.support.box import until
from tests.support.dummies import Dummy, asked, line, said, turn_end

LONG = "".join(f"line {n}: ünïcödé 🙂 $(touch ran) 'quoted' \\\n" for n in range(2200)) + "end"
AWKWARD = ["!touch ran", "/clear", " /exit", "-not an option;", "ends with \\", "a\n\nb"]


def test_any_text_arrives_as_text_whole_and_once(box):
    (box.project / "secret.txt").write_text("the file's content")
    session = box.start("one")
    for text in [*AWKWARD, "@secret.txt", "a\ttab"]:
        box.ok("msg", session.sid, text, "--wait")
        assert f"]\n{text}" in session.heard()[-1]
    assert len(LONG.encode()) > 100_000
    box.ok("msg", session.sid, "-", "--wait", stdin=LONG)
    assert box.api.requests(session.sid)[-1].history.count(LONG) == 1
    assert "the file's content" not in box.api.requests(session.sid)[-1].history
    assert not (box.project / "ran").exists()
    assert {prompt["origin"]["kind"] for prompt in session.prompts()} == {"peer"}


def test_as_me_types_any_text_as_the_persons_own(box):
    (box.project / "secret.txt").write_text("the file's content")
    (box.project / "long.txt").write_text(LONG)
    session = box.start("one")
    for text in AWKWARD:
        assert box.at_terminal(f"msg one --as-me --wait {shlex.quote(text)} ")[0] == 0
        assert f"]\n{text}" in session.heard()[-1]
    assert box.at_terminal("msg one --as-me --wait - < long.txt")[0] == 0
    assert LONG in session.heard()[-1]
    code, shown = box.at_terminal("msg one --as-me --wait 'see @secret.txt, and @dataclass'")
    assert (code, "no file is attached" in shown) == (0, True)
    assert "see \\@secret.txt, and @dataclass" in session.heard()[-1]
    assert "the file's content" not in session.heard()[-1]
    assert not (box.project / "ran").exists()
    assert {prompt["origin"]["kind"] for prompt in session.prompts()} == {"human"}


def test_as_me_is_refused_to_a_script_and_to_a_session(box):
    target = box.start("target")
    assert "terminal" in box.fails(1, "msg", "target", "hi", "--as-me")
    with_terminal = "import pty, sys; pty.spawn(sys.argv[1:])"
    attempt = f"env -u CLAUDECODE {sys.executable} -c '{with_terminal}' msg target hi --as-me"
    box.api.script("impersonate", shell(attempt))
    assert "outside any session" in box.start("sly", "--goal", "impersonate").heard()[-1]
    assert target.heard() == []


def test_as_me_types_nothing_over_a_draft_in_copy_mode_or_with_an_escape(box):
    session = box.start("one")
    code, shown = box.at_terminal("printf 'a\\033[201~\\r!touch ran' | msg one - --as-me")
    assert (code, "control character" in shown) == (1, True)
    session.tmux.cmd("copy-mode", "-t", session.pane)
    code, shown = box.at_terminal("msg one hello --as-me")
    assert (code, "copy mode" in shown) == (1, True)
    assert box.ok("msg", "one", "the inbox does not mind", "--wait") == "ok"
    session.press("-X", "cancel")
    session.type("my draft")
    code, shown = box.at_terminal("msg one hello --as-me")
    assert (code, "draft" in shown) == (1, True)
    assert "hello" not in session.screen()


def test_a_session_with_no_inbox_is_typed_to(box):
    key = "fake-key-of-twenty-characters"
    state = json.loads((box.home / ".claude.json").read_text())
    state["customApiKeyResponses"] = {"approved": [key[-20:]]}
    (box.home / ".claude.json").write_text(json.dumps(state))
    session = box.start("one", "--", "--bare", env={"ANTHROPIC_API_KEY": key})
    assert box.json("msg", "one", "hello", "-n")["route"] == "keyboard"
    assert box.ok("msg", "one", "!touch ran", "--wait") == "ok"
    assert "from a shell on this machine]\n!touch ran" in session.heard()[-1]


def test_nothing_is_sent_mid_turn_in_a_dialog_or_to_the_dead(box):
    session, finish = box.busy("one")
    assert "mid-turn" in box.fails(1, "msg", "one", "unwanted")
    finish.set()
    box.ok("fleet", "wait", "one")
    box.api.script("write", ToolCall("Write", {"file_path": f"{box.project}/a", "content": ""}))
    assert "delivered, but" in box.fails(1, "msg", "one", "write", "--wait")
    assert "dialog" in box.fails(1, "msg", "one", "unwanted")
    session.kill()
    assert "not running" in box.fails(1, "msg", "one", "unwanted")
    assert "unwanted" not in next(box.config.glob("projects/*/*.jsonl")).read_text()
    assert not (box.project / "a").exists()


def test_a_session_with_a_background_command_can_be_messaged(box):
    box.api.script("serve", shell("sleep 600", background=True))
    box.start("one", "--goal", "serve")
    assert box.ok("msg", "one", "hello", "--wait") == "ok"


def test_a_message_names_the_session_that_sent_it(box):
    target = box.start("target")
    box.api.script("report", shell("msg target 'all is well'"))
    sender = box.start("sender", "--goal", "report")
    until(target.heard)
    assert f"from session {sender.sid}, sender]\nall is well" in target.heard()[0]


def test_wait_prints_this_messages_answer_and_never_an_older_one(box):
    box.api.script("first", Reply("the old answer"))
    box.api.script("second", shell("true"), Reply("the new answer", delay=0.5))
    session = box.start("one", "--goal", "first")
    assert box.ok("msg", "one", "second", "--wait") == "the new answer"

    box.hold("third")
    waiting = box.spawn("msg", "one", "third", "--wait")
    until(lambda: "third" in session.heard()[-1])
    session.press("Escape")
    assert "no answer" in waiting.communicate()[0]
    assert waiting.returncode == 1


def test_wait_can_time_out_after_delivery(box):
    box.start("one")
    box.hold("slow")
    answer = box.json("msg", "one", "slow", "--wait", "--timeout", "0.2s", code=2)
    assert (answer["delivered"], answer["timed_out"]) == (True, True)


@pytest.mark.parametrize("where", ["home/.claude", "home/project/.claude"])
@pytest.mark.parametrize("choice", ["hold", "refuse"])
def test_what_would_be_held_or_refused_is_reported_and_not_sent(bare_box, where, choice):
    settings = bare_box.root / where / "settings.json"
    settings.parent.mkdir(exist_ok=True)
    settings.write_text(json.dumps({"crossSessionInbound": choice}))
    session = Dummy(bare_box, messagingSocketPath="/nowhere")
    said = bare_box.fails(1, "msg", session.sid, "hello")
    assert f'crossSessionInbound is "{choice}" in {settings}' in said


def test_bypass_mode_is_read_from_the_session_as_it_is_now(box):
    session = box.start("one", "--", "--dangerously-skip-permissions")
    assert "--accept-messages" in box.fails(1, "msg", "one", "hello")
    assert session.row()["state"] == "idle"
    session.press("BTab")
    until(lambda: "bypass permissions on" not in session.screen())
    box.ok("msg", "one", "hello")


@pytest.mark.parametrize(
    ("text", "cause"), [("", "empty"), ("x" * 500_001, "500,000 bytes"), ("a\0b", "NUL")], ids=len
)
def test_bad_text_is_refused_with_its_cause(bare_box, text, cause):
    assert cause in bare_box.fails(64, "msg", Dummy(bare_box).sid, "-", stdin=text)


def test_a_closed_inbox_is_a_refusal(bare_box):
    session = Dummy(bare_box, messagingSocketPath=str(bare_box.root / "gone"))
    for _ in range(2):
        assert "is closed" in bare_box.fails(1, "msg", session.sid, "hello")


class DeafInbox:
    """Takes messages and does nothing with them."""

    def __init__(self, box):
        self.received = []
        self.socket = socket.create_server(path := str(box.root / "inbox"), family=socket.AF_UNIX)
        self.session = Dummy(box, messagingSocketPath=path)
        threading.Thread(target=self.listen, daemon=True).start()

    def listen(self):
        while True:
            with self.socket.accept()[0] as connection, connection.makefile() as stream:
                self.received.append(json.loads(stream.readline())["message"]["content"])


def test_only_the_transcript_proves_delivery_and_a_retry_is_harmless(bare_box, monkeypatch):
    monkeypatch.setenv("HOME", str(bare_box.home))
    monkeypatch.setattr(speak, "CONFIRM_TIMEOUT", 0.2)
    inbox = DeafInbox(bare_box)
    with pytest.raises(CouldNotLook, match="does not show it"):
        speak.send(roster.of_process(inbox.session.pid), "once", "a test")
    (content,) = until(lambda: inbox.received)

    inbox.session.append(line("queue-operation", operation="enqueue", content=content))
    assert "does not show it" in bare_box.fails(2, "msg", inbox.session.sid, "once")
    inbox.session.append(asked(content, by="peer"), said("its answer"), turn_end())
    inbox.session.append(asked("later"), said("a later answer"), turn_end())
    assert bare_box.ok("msg", inbox.session.sid, "once", "--wait") == "its answer"
    assert inbox.received == [content]


def test_a_message_that_slips_into_a_turn_counts_as_delivered(bare_box):
    inbox = DeafInbox(bare_box)
    sending = bare_box.spawn("msg", inbox.session.sid, "hello")
    (content,) = until(lambda: inbox.received)
    queued = {"type": "queued_command", "prompt": content}
    inbox.session.append(line("attachment", attachment=queued))
    assert sending.communicate()[0].startswith("OK delivered")
