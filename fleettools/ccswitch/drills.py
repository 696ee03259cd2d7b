"""Drills: the real path, on a planted reading that is never stored. No model is called."""

from __future__ import annotations

import time
from datetime import UTC, datetime

import click

from fleettools.act import speak
from fleettools.ccswitch import by_hand, mover, sweep
from fleettools.ccswitch.mover import Case
from fleettools.ccswitch.pool import Pool
from fleettools.core import words
from fleettools.core.command import Command, command, dry_run
from fleettools.core.verdict import Answer, CouldNotLook, Refused
from fleettools.observe import address, pulse
from fleettools.observe.lines import Assistant, Message
from fleettools.records.meter import FIVE_HOUR, Window


def _drill(name: str, summary: str, *, walled: bool) -> Command:
    @command(example=f"ccswitch {name} --sid fix-login", name=name)
    @click.option("--sid", metavar="UUID", required=True, help="The session, which really moves.")
    @dry_run
    def run(sid: str, dry_run: bool) -> Answer:
        session = address.live(sid)
        with sweep.lock():
            pool = Pool()
            by_hand.check_consent(pool, "a drill moves the session")
            case = Case(pulse.read(session), pool.binding_of(session))
            _plant(case, pool, walled=walled)
            case.cause = mover.cause_of(case, pool)
            if case.cause:
                mover.find_target(case, pool, measure=False)
            if case.target:
                mover.carry_out(case, pool, dry_run=dry_run, drill=True)
        if not case.remedy:
            raise (CouldNotLook if pool.problems and not case.target else Refused)(
                f"DRILL: no remedy fired: {case.obstacle or [*pool.problems, case.bound.why][0]}",
                drill=True,
                **case.facts(),
            )
        if walled:
            if obstacle := speak.obstacle(address.live(session.sid or sid)):
                raise Refused(
                    f"DRILL: {case.remedy}, but no wake could follow: {obstacle}",
                    drill=True,
                    **case.facts(),
                )
            case.remedy += "; a real wall would now be woken"
        return Answer(
            words.one_line(f"OK DRILL {case.line()}"), notes=case.notes, drill=True, **case.facts()
        )

    run.help = summary
    return run


def _plant(case: Case, pool: Pool, *, walled: bool) -> None:
    if seat := pool.seats.get(case.bound.account or ""):
        used = 1 if walled else (pool.rules.switch_at + 1) / 2
        seat.meter.windows[FIVE_HOUR] = Window(used, None, time.time())
    if walled and case.reading.tail:
        case.reading.tail.error = Assistant(
            Message("drill"), api_error="usage_limit_reached", timestamp=datetime.now(UTC)
        )


switch_drill = _drill(
    "switch-drill", "Move a session as if its account were past the line.", walled=False
)
walled_drill = _drill("walled-drill", "Move a session as if it were at a usage limit.", walled=True)
