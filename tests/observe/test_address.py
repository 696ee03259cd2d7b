from tests.support.box import Live, until
from tests.support.dummies import Dummy


def test_only_a_full_uuid_or_exact_slug_will_do(box):
    session = box.start("lane-10")
    for near_miss in ("lane-1", "LANE-10", session.sid[:8], "", "../lane-10"):
        box.fails(1, "msg", near_miss, "hello")
    assert session.sid in box.fails(1, "msg", "lane-1", "hello")
    assert session.heard() == []
    assert box.ok("find-pane", "lane-10") == box.ok("find-pane", session.sid.upper())


def test_a_name_is_for_a_person_and_must_be_unique(bare_box):
    one = Dummy(bare_box, name="sales")
    assert one.sid in bare_box.fails(1, "session-pulse", "sales")
    assert bare_box.at_terminal("session-pulse sales")[0] == 0
    two = Dummy(bare_box, name="sales")
    code, shown = bare_box.at_terminal("session-pulse sales")
    assert (code, one.sid in shown, two.sid in shown) == (1, True, True)


def test_a_uuid_that_is_live_twice_is_refused(bare_box):
    one = Dummy(bare_box)
    Dummy(bare_box, sessionId=one.sid)
    assert "2 live sessions" in bare_box.fails(1, "msg", one.sid, "hello")


def test_a_binding_follows_clear_and_then_a_resume(box):
    session = box.start("work", "--goal", "first conversation")
    cleared = session.switch("/clear")
    assert box.json("msg", "work", "second conversation", "--wait")["sid"] == cleared
    assert box.json("session-pulse", session.sid)["sid"] == cleared
    box.fails(1, "start-operator", "work")

    box.ok("session-exit", "work")
    assert Live(box, box.json("session-resume", session.sid)).sid == cleared
    box.ok("msg", "work", "which is it?", "--wait")
    history = box.api.requests(cleared)[-1].history
    assert ("second conversation" in history, "first conversation" in history) == (True, False)


def test_a_binding_does_not_follow_a_resume_of_another_conversation(box):
    other = box.start("other", "--goal", "elsewhere")
    box.ok("session-exit", "other")
    session = box.start("work", "--goal", "here")
    assert session.switch(f"/resume {other.sid}") == other.sid
    assert "not running" in box.fails(1, "msg", "work", "hello")
    assert box.json("session-pulse", "other")["pid"] == session.pid
    (left,) = box.json("fleet", "status", "--ended")["sessions"]
    assert (left["sid"], left["reason"]) == (session.sid, "switched to another conversation")


def test_without_hooks_a_changed_conversation_is_not_guessed_at(bare_box):
    session = bare_box.start("work", "--goal", "hello")
    cleared = session.switch("/clear")
    assert cleared in bare_box.fails(2, "msg", "work", "hello")
    bare_box.fails(2, "start-operator", "work")
    assert len(bare_box.sessions()) == 1


def test_a_session_from_before_fleet_up_is_followed(bare_box):
    session = bare_box.by_hand("--model", "haiku")
    bare_box.ok("fleet", "up")
    record = bare_box.config / f"jobs/sessions/live/{session.pid}.json"
    assert "haiku" in record.read_text()
    # It takes the session a moment to notice its new hooks.
    until(
        lambda: bare_box.ok("msg", session.sid, "hi", "--wait") and session.row()["context_window"]
    )
    cleared = session.switch("/clear")
    assert bare_box.json("session-pulse", session.sid)["sid"] == cleared
