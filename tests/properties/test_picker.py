"""What docs/accounts.md promises of choosing an account."""

from hypothesis import example, given
from hypothesis import strategies as st
from msgspec.structs import replace

from fleettools.ccswitch import choice
from fleettools.ccswitch.choice import Cause, Seat, Standing
from fleettools.core.settings import Ccswitch
from fleettools.records.meter import FIVE_HOUR, GENERAL, PROBE, WEEK, Meter, Window
from tests.properties.tools import DAY, HOUR, NOW

RULES = Ccswitch()
OPUS = ("seven_day_opus", "five_hour_opus")

used = st.sampled_from([0, 0.1, 0.5, 0.79, 0.8, 0.95, 1, 1.2])
windows = st.builds(
    Window,
    used,
    st.sampled_from([NOW + HOUR, NOW + 3 * DAY, NOW - 60, None]),
    st.sampled_from([0, 60, 600, 5 * HOUR, 5 * HOUR + 1, -DAY]).map(lambda age: NOW - age),
)
meters = st.builds(
    Meter,
    windows=st.fixed_dictionaries(
        dict.fromkeys(GENERAL, windows), optional=dict.fromkeys(OPUS, windows)
    )
    | st.dictionaries(st.sampled_from([*GENERAL, *OPUS, "seven_day_sonnet"]), windows, max_size=3),
    retired_at=st.sampled_from([None, None, None, None, NOW - 60]),
    problem=st.sampled_from([None, None, None, "offline"]),
    probed_at=st.just(NOW - 30),
)
seats = st.builds(
    Seat,
    st.sampled_from(["a", "b", "default", "y", "z"]),
    st.sampled_from(["login", "minted"]),
    meters,
    st.integers(0, 9),
)
pools = st.lists(seats, min_size=1, max_size=4, unique_by=lambda seat: seat.name)
models = st.sampled_from(["claude-opus-5-6", "Sonnet", None])


def seat_with(name="a", at=NOW, sessions=0, **use):
    return Seat(name, "login", Meter({k: Window(v, None, at) for k, v in use.items()}), sessions)


def fullest(seat, names=GENERAL):
    return max((w.used for name, w in seat.meter.windows.items() if name in names), default=0)


def usable(seat):
    """Signed in, measured within five hours, and at no limit."""
    reading = seat.meter.windows.get(FIVE_HOUR)
    fresh = reading is not None and abs(NOW - reading.at) <= 5 * HOUR
    return fresh and not seat.meter.retired_at and fullest(seat) < 1


def has_room(seat):
    return usable(seat) and fullest(seat) < 0.8


def order(pool, model):
    return [seat.name for seat in choice.rank(pool, model, RULES, NOW)]


@given(pools, models)
@example([seat_with("a", at=NOW + DAY, five_hour=0), seat_with("b", five_hour=0.5)], None)
def test_a_start_takes_room_if_there_is_any_and_says_so_if_not(pool, model):
    ranked = choice.rank(pool, model, RULES, NOW)
    for good in (has_room, usable, lambda seat: not seat.meter.retired_at):
        marks = [good(seat) for seat in ranked]
        assert marks == sorted(marks, reverse=True)
    assert (choice.why_chosen(ranked[0], RULES, NOW) is None) == any(map(has_room, pool))


@given(seats, models)
@example(seat_with(five_hour=0, five_hour_opus=0, seven_day_opus=1), "opus")
def test_no_move_goes_to_a_walled_or_unmeasured_account(seat, model):
    for cause in Cause:
        if choice.serves(seat, cause, model, RULES, NOW):
            assert has_room(seat) if cause in (Cause.LINE, Cause.MODEL_LINE) else usable(seat)
            assert "opus" not in (model or "") or fullest(seat, OPUS) < 1


@given(seats, models)
def test_a_session_is_never_sent_where_it_would_be_due_for_the_same_cause(seat, model):
    cause = choice.due(seat, model, RULES, NOW)
    assert cause is None or not choice.serves(seat, cause, model, RULES, NOW)


@given(pools, models, st.randoms())
def test_the_order_of_accounts_and_of_their_windows_does_not_matter(pool, model, random):
    def shuffled(things):
        return random.sample(list(things), len(things))

    again = [
        replace(seat, meter=replace(seat.meter, windows=dict(shuffled(seat.meter.windows.items()))))
        for seat in shuffled(pool)
    ]
    assert order(again, model) == order(pool, model)


@given(pools, models, st.integers(1, 5))
def test_more_sessions_never_make_an_account_rank_higher(pool, model, more):
    first, *rest = pool
    busier = [replace(first, sessions=first.sessions + more), *rest]
    assert order(busier, model).index(first.name) >= order(pool, model).index(first.name)


@given(st.lists(st.integers(0, 79), min_size=2, max_size=4), st.integers(1, 30))
def test_a_batch_of_starts_spreads_over_the_accounts(percents, starts):
    pool = [seat_with(str(at), five_hour=each / 100) for at, each in enumerate(percents)]
    for _ in range(starts):
        choice.rank(pool, None, RULES, NOW)[0].sessions += 1
    loads = [each + 8 * seat.sessions for each, seat in zip(percents, pool, strict=True)]
    chosen = [load for load, seat in zip(loads, pool, strict=True) if seat.sessions]
    assert max(chosen) - min(loads) <= 8


@given(st.sampled_from(GENERAL), st.integers(0, 30 * DAY), st.integers(-DAY, 7 * DAY))
def test_time_alone_never_lifts_a_wall(name, later, resets_in):
    seat = seat_with(five_hour=0)
    seat.meter.windows[name] = Window(1, NOW + resets_in, NOW)
    assert choice.standing(seat, RULES, NOW + later) in (Standing.CAPPED, Standing.UNMEASURED)


@given(windows, st.lists(st.tuples(st.integers(NOW - DAY, NOW), used), max_size=3))
def test_a_window_fills_after_its_reading_and_before_its_reset(window, recent):
    known = Meter({WEEK: window}, recent=[(at, {WEEK: then}) for at, then in sorted(recent)])
    at = choice.full_at(known, WEEK)
    if window.used >= 1:
        assert at == window.at
    else:
        assert at is None or window.at < at < (window.resets_at or float("inf"))


@given(st.integers(HOUR, 400 * DAY))
def test_a_probe_is_believed_after_the_clock_was_set_back(monkeypatch, back):
    monkeypatch.setattr("time.time", lambda: NOW)
    seat = seat_with(at=NOW + back, five_hour=0.1)
    seat.meter.take({FIVE_HOUR: Window(1, NOW + HOUR, NOW)}, PROBE)
    assert choice.standing(seat, RULES, NOW) is Standing.CAPPED
