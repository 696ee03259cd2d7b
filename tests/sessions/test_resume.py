import json
import shutil

from tests.support.box import Live


def test_it_keeps_directory_model_and_permissions_but_not_the_first_prompt(box):
    (folder := box.home / "elsewhere").mkdir()
    box.trust(folder)
    given = ["--model", "haiku", "--permission-mode", "acceptEdits", "--disallowedTools", "Write"]
    session = box.start("one", "--cwd", folder, "--goal", "the first prompt", "--", *given)
    box.ok("session-exit", "one")
    again = Live(box, box.json("session-resume", "one"))
    assert len(session.heard()) == 1
    box.ok("msg", "one", "hello", "--wait")
    request = box.api.requests(session.sid)[-1]
    assert "haiku" in request.body["model"]
    assert "Write" not in [tool["name"] for tool in request.body["tools"]]
    assert request.history.count("the first prompt") == 1
    assert again.prompts()[-1]["permissionMode"] == "acceptEdits"
    assert again.row()["cwd"] == str(folder)


def test_a_killed_session_started_by_hand_comes_back_with_no_secret_under_jobs(box):
    inline = json.dumps({"env": {"KEY": "s3cret"}, "model": "haiku"})
    session = box.by_hand("--settings", inline, prompt="the first prompt")
    box.ok("msg", session.sid, "hello", "--wait")
    session.kill()
    (left,) = box.json("fleet", "status", "--ended")["sessions"]
    assert left["reason"] == "died without notice"
    again = Live(box, box.json(*left["resume"].split()))
    assert "the first prompt" not in again.arguments()
    box.ok("msg", session.sid, "again", "--wait")
    assert "haiku" in box.api.requests(session.sid)[-1].body["model"]
    assert box.run("grep", "-r", "s3cret", box.config / "jobs").returncode == 1
    assert box.json("fleet", "status", "--ended")["sessions"] == []


def test_it_passes_through_the_cap_and_comes_back_only_once(box):
    session = box.start("one", "--goal", "hello")
    assert "already running" in box.fails(1, "session-resume", "one")
    box.ok("session-exit", "one")
    box.cap(0)
    box.fails(75, "session-resume", "one")
    box.cap(5)
    box.ok("session-resume", "one", "-n")
    assert box.sessions() == []
    racing = [box.spawn("session-resume", session.sid) for _ in range(3)]
    assert sorted(each.wait() for each in racing) == [0, 1, 1]
    assert len(box.sessions()) == 1


def test_it_never_opens_an_empty_conversation(box):
    box.start("blank")
    box.ok("session-exit", "blank")
    assert "no transcript" in box.fails(1, "session-resume", "blank")
    box.fails(1, "session-resume", "11111111-1111-4111-8111-111111111111")


def test_a_directory_that_has_gone_is_named_and_another_can_be_given(box):
    (folder := box.home / "gone").mkdir()
    box.trust(folder)
    box.start("one", "--cwd", folder, "--goal", "hello")
    box.ok("session-exit", "one")
    shutil.rmtree(folder)
    assert str(folder) in box.fails(1, "session-resume", "one")
    box.ok("session-resume", "one", "--cwd", box.project)
    assert box.ok("msg", "one", "hello", "--wait") == "ok"


def test_a_conversation_with_no_record_is_resumed_and_that_is_said(bare_box):
    session = bare_box.by_hand(prompt="hello")
    bare_box.ok("msg", session.sid, "again", "--wait")
    session.kill()
    answer = bare_box.json("session-resume", session.sid)
    assert answer["cwd"] == str(bare_box.project)
    assert "never recorded" in answer["notes"][0]
