from fleettools.core.incidents import DAY, Finding, Ledger, Line


def told(ledger, now, *findings):
    return [line.text for line in ledger.report({"source": findings}, now)]


def test_pressure_is_told_once_it_lasts_and_danger_at_once_and_each_only_once():
    pressure = Finding("memory", Line("pressure; act"), level=1, after=100)
    danger = Finding("memory", Line("danger; act"), level=2)
    steps = [(1, pressure), (400, None), (460, pressure), (500, None), (559, pressure)]
    steps += [(560, pressure), (570, danger), (580, pressure), (590, danger), (600, pressure)]
    steps += [(1190, pressure), (1200, pressure), (DAY, danger), (DAY + 1, None)]
    ledger = Ledger()
    heard = {now: told(ledger, now, *filter(None, [each])) for now, each in steps}
    assert {now: lines for now, lines in heard.items() if lines} == {
        560: ["pressure; act"],
        570: ["danger; act"],
        1190: ["Eased: pressure; act"],
        DAY: ["danger; act"],
        DAY + 1: ["Cleared: danger"],
    }


def test_a_reminder_comes_once():
    stuck, ledger = Finding("a", Line("stuck"), again=100), Ledger()
    heard = [told(ledger, now, stuck) for now in (1, 100, 101, 500)]
    assert heard == [["stuck"], [], ["Still: stuck"], []]


def test_what_cannot_be_seen_is_neither_opened_nor_cleared():
    ledger = Ledger()
    assert told(ledger, 1, Finding("a", None)) == []
    told(ledger, 2, Finding("a", Line("wrong")))
    assert told(ledger, 3, Finding("a", None)) == []
    assert ledger.report({"another source": []}, 4) == []
    assert told(ledger, 5) == ["Cleared: wrong"]


def test_one_all_clear_a_day_and_none_while_something_is_open():
    ledger = Ledger()
    for now in range(1, 2 * DAY + 1000, 120):
        ledger.all_clear(Line("fine"), now)
    assert len(ledger.outbox) == 2
    told(ledger, 3 * DAY, Finding("a", Line("wrong")))
    ledger.all_clear(Line("fine"), 5 * DAY)
    assert ledger.outbox[-1].lines == [Line("wrong")]
