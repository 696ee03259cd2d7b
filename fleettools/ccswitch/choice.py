"""Which account is best, and when a session is due to leave its own. All of it is pure."""

from __future__ import annotations

from collections.abc import Iterable
from enum import StrEnum

import msgspec

from fleettools.core.settings import Ccswitch
from fleettools.records import accounts
from fleettools.records.meter import FIVE_HOUR, GENERAL, WEEK, Meter, Window

TOO_OLD = 5 * 3600
LENGTHS = {FIVE_HOUR: 5 * 3600}
"""Every other window lasts a week."""


class Standing(StrEnum):
    """From best to worst."""

    ROOM = "room"
    PAST_THE_LINE = "past the line"
    UNMEASURED = "unmeasured"
    CAPPED = "capped"
    RETIRED = "retired"


class Cause(StrEnum):
    LINE = "its account is past the line"
    MODEL_LINE = "its model's window is past the line"
    WALL = "it is at a usage limit"
    LOGIN = "its account's login has failed"
    ASKED = "a move was asked for"


class Seat(msgspec.Struct):
    """An account, with what is known of it."""

    name: str
    kind: str
    meter: Meter
    sessions: int = 0

    def used(self, window: str) -> float:
        return self.meter.windows[window].used if window in self.meter.windows else 0

    def model_window(self, model: str | None) -> Window | None:
        """The fullest of the windows that count this model alone."""
        own = ((name, w) for name, w in self.meter.windows.items() if name not in GENERAL)
        its = (w for name, w in own if name.rpartition("_")[2] in (model or "").lower())
        return max(its, key=lambda window: window.used, default=None)

    def numbers(self) -> str:
        windows = [f"{name} {window.used:.0%}" for name, window in self.meter.windows.items()]
        return f"{self.name} ({', '.join([*(windows or ['unmeasured']), f'{self.sessions} live'])})"


def standing(seat: Seat, rules: Ccswitch, now: float) -> Standing:
    """A reset time that has passed changes nothing until a reading confirms it."""
    fullest = max(map(seat.used, GENERAL))
    if seat.meter.retired_at:
        return Standing.RETIRED
    five_hour = seat.meter.windows.get(FIVE_HOUR)
    walls = (w for name, w in seat.meter.windows.items() if name in GENERAL and w.used >= 1)
    if any(now < (wall.resets_at or 0) or now - wall.at <= TOO_OLD for wall in walls):
        return Standing.CAPPED
    # A reading from before the clock was set back would otherwise pass for fresh.
    if not five_hour or abs(now - five_hour.at) > TOO_OLD or fullest >= 1:
        return Standing.UNMEASURED
    return Standing.PAST_THE_LINE if fullest >= rules.switch_at else Standing.ROOM


def score(seat: Seat, rules: Ccswitch) -> float:
    return round(seat.used(FIVE_HOUR) + rules.session_reserve * seat.sessions, 2)


def rank(seats: Iterable[Seat], model: str | None, rules: Ccswitch, now: float) -> list[Seat]:
    order = {each: at for at, each in enumerate(Standing)}

    def key(seat: Seat) -> tuple[object, ...]:
        found, own = standing(seat, rules, now), seat.model_window(model)
        load = score(seat, rules)
        if found is Standing.UNMEASURED:
            load = 0 if seat.name == accounts.DEFAULT else 1 + seat.sessions
        elif found is not Standing.ROOM:
            load += max(0, seat.used(WEEK) - seat.used(FIVE_HOUR))
        week = seat.meter.windows.get(WEEK)
        expires = (week.resets_at if week else None) or float("inf")
        return (
            order[found],
            seat.meter.failing,
            bool(own and own.used >= rules.model_switch_at),
            load,
            expires,
            seat.name,
        )

    return sorted(seats, key=key)


def why_chosen(seat: Seat, rules: Ccswitch, now: float) -> str | None:
    """What must be said of the best account when it is not a good one."""
    match standing(seat, rules, now):
        case Standing.ROOM:
            return None
        case Standing.UNMEASURED:
            return f"no account is known to have room, so {seat.name} is used unmeasured"
        case found:
            return f"no account has room, and {seat.numbers()} is the least bad: it is {found}"


def due(own: Seat | None, model: str | None, rules: Ccswitch, now: float) -> Cause | None:
    """By its account's readings alone."""
    if not own:
        return None
    if (found := standing(own, rules, now)) is Standing.RETIRED:
        return Cause.LOGIN
    if found in (Standing.PAST_THE_LINE, Standing.CAPPED):
        return Cause.LINE
    window = own.model_window(model)
    return Cause.MODEL_LINE if window and window.used >= rules.model_switch_at else None


def serves(seat: Seat, cause: Cause, model: str | None, rules: Ccswitch, now: float) -> bool:
    """Whether moving there would be a remedy. A session that has stopped takes less than room."""
    found, window = standing(seat, rules, now), seat.model_window(model)
    if cause in (Cause.WALL, Cause.LOGIN, Cause.ASKED):
        usable = found in (Standing.ROOM, Standing.PAST_THE_LINE)
        return usable and not (window and window.used >= 1)
    if cause is Cause.MODEL_LINE:
        # Only a login's reading lists the models' windows.
        measured = window.used < rules.model_switch_at if window else seat.kind == accounts.LOGIN
        return found is Standing.ROOM and measured
    return found is Standing.ROOM and not (window and window.used >= 1)


def full_at(known: Meter, name: str) -> float | None:
    """When the window will be used up at its present rate; None if it resets first."""
    window = known.windows[name]
    if window.used >= 1:
        return window.at
    points = [(at, used[name]) for at, used in known.recent if used.get(name, 2) <= window.used]
    if points and window.at - points[0][0] >= 600:
        began, then = points[0]
    elif window.resets_at:
        began, then = window.resets_at - LENGTHS.get(name, 7 * 86400), 0
    else:
        return None
    if window.used <= then or window.at <= began:
        return None
    at = window.at + (1 - window.used) * (window.at - began) / (window.used - then)
    return at if at < (window.resets_at or float("inf")) else None


def repair(seat: Seat) -> str:
    """The one command that brings a retired account back."""
    if seat.name == accounts.DEFAULT:
        return "claude auth login"
    return f"ccswitch {'mint' if seat.kind == accounts.MINTED else 'login'} {seat.name}"
