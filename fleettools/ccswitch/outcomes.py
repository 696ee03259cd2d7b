"""What a person must hear about accounts. It judges the outcome, whatever the causes were."""

from __future__ import annotations

from collections.abc import Iterator

from fleettools.ccswitch import choice
from fleettools.ccswitch.choice import Cause, Standing
from fleettools.ccswitch.mover import Case
from fleettools.ccswitch.pool import Pool
from fleettools.core import words
from fleettools.core.alerts import line
from fleettools.core.incidents import Finding
from fleettools.records.meter import WEEK

WEEK_LEVELS = (0.90, 0.95, 0.98)
GRACE = 60
"""Seconds past the debounce for which a move may wait before a person is told."""


def findings(pool: Pool, cases: list[Case]) -> list[Finding]:
    return [*_of_accounts(pool), *_of_sessions(pool, cases)]


def _of_accounts(pool: Pool) -> Iterator[Finding]:
    standings = {name: pool.standing(seat) for name, seat in pool.seats.items()}
    all_capped = set(standings.values()) - {Standing.RETIRED} == {Standing.CAPPED}
    if all_capped:
        windows = (w for seat in pool.seats.values() for w in seat.meter.windows.values())
        first = min((w.resets_at for w in windows if w.used >= 1 and w.resets_at), default=None)
        when = f", and the first reset is due {words.moment(first)}" if first else ""
        yield Finding("capped", line(f"Every account is at a usage limit{when}; see ccswitch list"))
    for name, seat in pool.seats.items():
        if standings[name] is Standing.RETIRED:
            text = f"The login of the account {name} has failed; run {choice.repair(seat)}"
            yield Finding(f"retired {name}", line(text))
        if level := sum(seat.used(WEEK) >= each for each in WEEK_LEVELS):
            text = (
                f"The account {name} has used {seat.used(WEEK):.0%} of its week; see ccswitch pace"
            )
            yield Finding(f"week {name}", None if all_capped else line(text), level=level)


def _of_sessions(pool: Pool, cases: list[Case]) -> Iterator[Finding]:
    stuck = [c for c in cases if c.target and not c.remedy and c.cause is not Cause.ASKED]
    spare = [
        name for name, seat in pool.seats.items() if pool.standing(seat) is Standing.UNMEASURED
    ]
    if spare and any(case.cause is Cause.WALL and not case.target for case in cases):
        text = f"A session is at a usage limit, and the account {spare[0]} is unmeasured"
        yield Finding("unmeasured", line(f"{text}; run ccswitch preflight {spare[0]}"))
    if stuck and not pool.rules.auto_move:
        text = f"{words.count(len(stuck), 'session')} could move to an account with room"
        yield Finding("off", line(f"{text}; to allow that, run ccswitch config auto_move true"))
        return
    for case in stuck:
        session, room = case.reading.session, case.target.name if case.target else ""
        text = f"{session.label} has not moved, though {case.cause} and {room} has room"
        told = line(f"{text}; see ccswitch auto -n", case.obstacle or "")
        yield Finding(f"stuck {session.sid}", told, after=pool.rules.debounce.seconds + GRACE)
