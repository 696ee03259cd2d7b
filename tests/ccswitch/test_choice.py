import pytest

from fleettools.ccswitch import choice, pace
from fleettools.ccswitch.choice import Cause, Seat
from fleettools.core.settings import Ccswitch
from fleettools.records.meter import PROBE, Meter, Window

NOW, RULES, DAY = 10_000_000, Ccswitch(), 86400


def seat(name, five=None, week=0.1, live=0, opus=None, resets=DAY, age=0, kind="login"):
    used = {} if five is None else {"five_hour": five, "seven_day": week, "seven_day_opus": opus}
    windows = {k: Window(v, NOW + resets, NOW - age) for k, v in used.items() if v is not None}
    return Seat(name, kind, Meter(windows), live)


@pytest.mark.parametrize(
    ("better", "worse"),
    [
        (seat("z", 0.3), seat("a", 0.1, live=3)),
        (seat("z", 0.7, live=9), seat("a", 0.1, week=0.85)),
        (seat("z", 0.9), seat("a")),
        (seat("z", 0.9), seat("a", 0, age=DAY)),
        (seat("default"), seat("a")),
        (seat("z"), seat("a", 1.2)),
        (seat("z", 0.85), seat("a", 0.1, week=0.97)),
        (seat("z", 0.9), seat("a", 1, resets=-60)),
        (seat("z", 0.7), seat("a", 0.1, opus=0.96)),
        (seat("z", 0.1, opus=1), seat("a", 0.85)),
        (seat("z", 0.2, resets=DAY), seat("a", 0.2, resets=2 * DAY)),
    ],
)
def test_ranking(better, worse):
    assert choice.rank([worse, better], "claude-opus-5-6", RULES, NOW)[0] is better


def test_a_models_window_is_due_at_95_and_only_to_measured_room():
    assert choice.due(seat("a", 0.79, opus=0.94), "opus", RULES, NOW) is None
    assert choice.due(seat("a", 0.8), "opus", RULES, NOW) is Cause.LINE
    assert choice.due(seat("a", 0.1, opus=0.95), "sonnet", RULES, NOW) is None
    assert choice.due(seat("a", 0.1, opus=0.95), "opus", RULES, NOW) is Cause.MODEL_LINE
    targets = [seat("b", 0.1, opus=0.5), seat("b", 0.1, kind="minted"), seat("b", 0.9), seat("b")]
    serves = {
        cause: [choice.serves(target, cause, "opus", RULES, NOW) for target in targets]
        for cause in (Cause.MODEL_LINE, Cause.LINE, Cause.WALL)
    }
    assert serves == {
        Cause.MODEL_LINE: [True, False, False, False],
        Cause.LINE: [True, True, False, False],
        Cause.WALL: [True, True, True, False],
    }


def test_the_forecast_follows_the_last_hour_and_stops_at_the_reset():
    known = Meter()
    for minutes, used in ((0, 0.2), (30, 0.5)):
        known.take({"five_hour": Window(used, NOW + 7200, NOW + 60 * minutes)}, "a test")
    assert choice.full_at(known, "five_hour") == pytest.approx(NOW + 60 * 80)
    assert choice.full_at(seat("a", 0.1, resets=3600).meter, "five_hour") is None


@pytest.mark.parametrize(
    ("used", "left", "advice"),
    [
        (0.4, 3.5 * DAY, "behind"),
        (0.5, 3.5 * DAY, "ahead"),
        (0.94, 3600, "behind"),
        (0.95, DAY, "no new work"),
        (0.98, DAY, "hold"),
        (0.5, -1, "unknown"),
    ],
)
def test_pace(used, left, advice):
    found = pace.advise("a", Window(used, NOW + left, NOW), RULES, NOW)
    assert found.pace == advice
    assert left != 3600 or found.line == 0.98


def test_pace_advises_excludes_and_replays(box, accounts):
    accounts.mint("a", seven_day=0.9)
    box.ok("ccswitch", "mint", "b", "--stdin", stdin=box.subscription("b").token)
    box.fails(2, "ccswitch", "pace")
    box.fails(2, "ccswitch", "pace", "--replay")
    box.ok("ccswitch", "config", "pace_exclude", "b")
    assert [row["pace"] for row in box.json("ccswitch", "pace")["accounts"]] == [
        "ahead",
        "excluded",
    ]
    box.ok("ccswitch", "snapshot")
    as_set, as_given = box.json("ccswitch", "pace", "--replay", "--no-new-work", "0.85")["replay"]
    assert (as_set["counts"]["ahead"], as_given["counts"]["no new work"]) == (1, 1)


def test_a_late_status_line_does_not_hide_a_wall_but_a_probe_ends_it():
    known = Meter()
    for used, at, source, then in (
        (0.5, 11, "a status line", 0.5),
        (1, 10, "a limit", 1),
        (0.5, 12, "a status line", 1),
        (0, 13, PROBE, 0),
        (1, 10, "a limit", 0),
    ):
        known.probed_at = NOW + at if source == PROBE else known.probed_at
        known.take({"five_hour": Window(used, None, NOW + at)}, source)
        assert known.windows["five_hour"].used == then
