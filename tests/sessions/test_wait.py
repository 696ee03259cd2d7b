from tests.support.box import until
from tests.support.dummies import Dummy


def test_it_returns_when_the_turn_ends_and_the_answer_is_there(box):
    _, finish = box.busy("one")
    assert box.json("fleet", "wait", "one", "--timeout", "0.2", code=2)["timed_out"]
    waiting = box.spawn("sh", "-c", "fleet wait one >/dev/null && fleet last one")
    finish.set()
    assert waiting.communicate()[0] == "held answer\n"


def test_any_returns_with_the_first_and_all_waits_for_the_last(bare_box):
    quick, slow = Dummy(bare_box), Dummy(bare_box, status="busy")
    ended = bare_box.json("fleet", "wait", slow.sid, quick.sid, "--any")["sessions"]
    assert [row["sid"] for row in ended] == [quick.sid]
    bare_box.fails(2, "fleet", "wait", slow.sid, quick.sid, "--timeout", "0.2s")
    slow.update(status="idle")
    assert len(bare_box.json("fleet", "wait", slow.sid, quick.sid)["sessions"]) == 2


def test_it_exits_1_on_a_dialog_and_on_death(box):
    assert "waiting" in box.fails(1, "fleet", "wait", Dummy(box, status="waiting").sid)
    session, _ = box.busy("one")
    pane = box.terminal("fleet wait one; echo exit=$?; cat")
    until(lambda: "Waiting for" in box.screen(pane))
    session.kill()
    until(lambda: "one has gone\nexit=1" in box.screen(pane))
