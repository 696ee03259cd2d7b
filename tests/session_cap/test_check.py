import re

from tests.support.dummies import Dummy


def test_ok_then_refused_and_only_the_refusal_is_logged(bare_box):
    bare_box.cap(2)
    sessions = [Dummy(bare_box)]
    assert bare_box.ok("session-cap", "check") == "OK 1 of 2 sessions"
    assert bare_box.log("session-cap") == ""
    sessions.append(Dummy(bare_box))
    assert bare_box.run("session-cap", "check").stdout.startswith("REFUSED 2 of 2 sessions; ")
    assert re.match(r"[\d-]{10} [\d:]{8} REFUSED 2 of 2", bare_box.log("session-cap"))
    answer = bare_box.json("session-cap", "check", code=1)
    assert (answer["verdict"], answer["live"], answer["max_sessions"]) == ("refused", 2, 2)
    assert all(session.child.poll() is None for session in sessions)


def test_an_unreadable_entry_matters_only_below_the_cap(bare_box):
    Dummy(bare_box)
    Dummy(bare_box).roster_file.write_text("[]")
    answer = bare_box.json("session-cap", "check", code=2)
    assert (answer["verdict"], answer["live"]) == ("could-not-look", None)
    bare_box.cap(1)
    bare_box.fails(1, "session-cap", "check")


def test_a_damaged_book_of_slots_neither_lifts_the_cap_nor_lasts(box):
    box.start("one")
    (box.config / "jobs/leases/slots.json").write_text("")
    box.fails(2, "session-cap", "check")
    box.cap(1)
    box.fails(1, "session-cap", "check")
    box.cap(5)
    box.start("two")
    box.ok("session-cap", "check")


def test_a_session_on_its_way_out_still_counts_and_hides_nothing(bare_box):
    session = Dummy(bare_box)
    bare_box.ok("session-cap", "pin", session.sid)
    session.roster_file.unlink()
    bare_box.fails(2, "session-cap", "check")
    with bare_box.editing(f"sessions/live/{session.pid}.json") as record:
        record["leaving"] = {"reason": "expired", "at": 0}
    assert bare_box.ok("session-cap", "check") == "OK 1 of 50 sessions"
