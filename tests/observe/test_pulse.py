import os
import time

import pytest

from fleettools.core import clock
from fleettools.observe import pulse, roster
from fleettools.rehearsal.stand_in import Limit, Reply, ServerError, ToolCall, shell
from tests.support.box import until
from tests.support.dummies import Dummy, asked, jsonl, line, said, tool_result, turn_end

HOUR = 3600


@pytest.fixture
def state(bare_box, monkeypatch):
    monkeypatch.setenv("HOME", str(bare_box.home))
    monkeypatch.setattr(clock, "slept", lambda: 0)
    return lambda dummy: pulse.read(roster.of_process(dummy.pid)).pulse.state


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("All set.\n\nDONE", "done"),
        ("**DONE.**\n\n", "done"),
        ("`DONE`!", "done"),
        ("DONE?", "idle"),
        ("NOT DONE", "idle"),
        ("Done.", "idle"),
        ("DONE\nwith the first part", "idle"),
    ],
)
def test_done_is_the_protocol_word_on_the_last_line(bare_box, state, answer, expected):
    assert state(Dummy(bare_box, asked("go"), said(answer), turn_end())) == expected


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        (asked("one more thing", ago=60), "idle"),
        (asked("from a peer", by="peer", isMeta=True, ago=60), "idle"),
        (asked("<task-notification>", by="task-notification", ago=60), "done"),
        (asked("<local-command-stdout>", by=None), "done"),
        (asked("Stop hook feedback", by=None, isMeta=True), "done"),
        (asked("a summary", by=None, isCompactSummary=True), "done"),
        (said("sub-agent's words", isSidechain=True), "done"),
    ],
)
def test_only_a_genuine_prompt_clears_done(bare_box, state, later, expected):
    assert state(Dummy(bare_box, said("DONE"), turn_end(), later, ago=60)) == expected


def test_an_unreadable_transcript_is_unknown_and_never_done(bare_box):
    session = Dummy(bare_box, said("DONE"), {"type": "user", "message": "a new shape"})
    assert bare_box.json("session-pulse", session.sid, code=2)["state"] == "unknown"


def test_a_status_that_is_not_known_is_unknown(bare_box, state):
    assert state(Dummy(bare_box, status="dreaming")) == "unknown"


def test_the_words_of_a_limit_are_not_a_limit(bare_box, state):
    banner = "You've hit your 5-hour limit · resets 8pm (UTC)"
    assert state(Dummy(bare_box, asked("x"), said(banner), turn_end())) == "idle"


def test_a_turn_is_not_over_until_its_transcript_has_caught_up(bare_box, state):
    assert state(Dummy(bare_box, asked("x"))) == "working"
    assert state(Dummy(bare_box, asked("interrupted before any answer", ago=9), ago=9)) == "idle"


def silent(box, seconds):
    lines = asked("go", ago=HOUR), said("", stop="tool_use", ago=HOUR), tool_result("", ago=seconds)
    return Dummy(box, *lines, status="busy", ago=HOUR)


def test_busy_and_silent_for_half_an_hour_is_stalled(bare_box, state):
    assert state(silent(bare_box, 29 * 60)) == "working"
    session = silent(bare_box, 31 * 60)
    session.append(line("system", subtype="away_summary"), {"type": "last-prompt"})
    assert state(session) == "stalled"


def test_a_sub_agent_that_speaks_is_not_silence(bare_box, state):
    session = silent(bare_box, HOUR)
    agent = session.transcript.with_suffix("") / "subagents/agent-a.jsonl"
    agent.parent.mkdir(parents=True)
    agent.write_text(jsonl(said("long ago", isSidechain=True, ago=HOUR)))
    assert state(session) == "stalled"
    agent.write_text(jsonl(said("just now", isSidechain=True)))
    assert state(session) == "working"


def test_sleep_is_not_silence_and_grants_one_fresh_window(bare_box, state, monkeypatch):
    session = silent(bare_box, HOUR)
    monkeypatch.setattr(clock, "slept", lambda: HOUR)
    assert state(session) == "working"
    later = time.time() + 31 * 60
    monkeypatch.setattr(time, "time", lambda: later)
    assert state(session) == "stalled"


def test_a_real_permission_prompt_and_question_are_waiting(box):
    box.api.script("write", ToolCall("Write", {"file_path": f"{box.project}/a", "content": ""}))
    session = box.start("one")
    box.ok("msg", session.sid, "write")
    assert session.reaches("waiting")["evidence"] == "permission prompt"
    assert box.ok("session-pulse", "one").startswith(f"WAITING one {session.sid}")


@pytest.mark.parametrize(
    ("limit", "continues"), [(Limit("five_hour"), True), (Limit("seven_day", 72 * HOUR), False)]
)
def test_a_real_limit_is_walled_with_or_without_its_dialog(box, limit, continues):
    box.api.script("spend", limit)
    session = box.start("one")
    assert "limit" in box.fails(1, "msg", "one", "spend", "--wait")
    until(lambda: continues or "Stop and wait" in session.screen())
    until(lambda: bool(session.reaches("walled")["wakes"]) == continues)
    assert "walled" in box.fails(1, "fleet", "wait", "one")


def test_a_real_server_error_is_not_a_limit(box):
    box.api.script("break", ServerError())
    session = box.start("one")
    assert "500" in box.fails(1, "msg", "one", "break", "--wait")
    assert "ended on an error" in session.reaches("idle")["evidence"]


def test_it_says_what_will_wake_a_real_session(box):
    cron = ToolCall("CronCreate", {"cron": "7 3 * * *", "prompt": "tick"})
    box.api.script("set up", shell("sleep 600", background=True), cron, Reply("DONE"))
    box.start("one", "--goal", "set up")
    found = box.json("session-pulse", "one")
    assert (found["state"], found["wakes"]) == (
        "done",
        ["a background shell", "a cron (7 3 * * *)"],
    )


def test_a_suspended_session_waits_on_a_person_and_is_left_alone(box):
    session = box.by_hand()
    session.press("C-z")
    assert "suspended" in session.reaches("waiting")["evidence"]
    for command in (["msg", session.sid, "touch typed"], ["session-exit", session.sid]):
        box.fails(1, *command)
    assert "typed" not in session.screen()
    assert not os.path.exists(box.project / "typed")


@pytest.mark.parametrize(
    ("text", "expected"), [("You've hit your limit", "walled"), ("API Error: 429", "idle")]
)
def test_an_older_claude_code_gives_a_limit_only_in_words(bare_box, text, expected):
    error = said(text, model="<synthetic>", isApiErrorMessage=True, error="rate_limit", ago=-5)
    session = Dummy(bare_box, asked("go"), error)
    assert bare_box.json("session-pulse", session.sid)["state"] == expected
