"""`ccswitch auto`: look at every session, and move or wake those that are due.

A hook runs this as a program, in the background.
"""

from __future__ import annotations

import os
import sys
import time
from contextlib import AbstractContextManager, nullcontext, suppress

import msgspec

from fleettools.act import gate, resume
from fleettools.ccswitch import choice, journal, mover, outcomes
from fleettools.ccswitch.choice import Cause, Standing
from fleettools.ccswitch.mover import Case, History
from fleettools.ccswitch.pool import Pool
from fleettools.core import alerts, clock, files, freeze, paths, store
from fleettools.core.command import command, dry_run
from fleettools.core.log import log
from fleettools.core.verdict import Answer, Failure, Verdict
from fleettools.observe import pulse, roster
from fleettools.observe.binding import Way
from fleettools.observe.pulse import State
from fleettools.records import meter, post
from fleettools.records import session as records
from fleettools.records.markers import TURNS_ENDED
from fleettools.records.meter import Window
from fleettools.records.post import Letter, Wake
from fleettools.records.session import Departure

SHOWS_WITHIN = 3.0
RESTARTS_FOR = 20.0
"""Seconds after which a sweep begins no more restarts, so that a job's time limit cuts none off."""
OFF = "automatic moves are off; to turn them on: ccswitch config auto_move true"


@command(example="ccswitch auto -n")
@dry_run
def auto(dry_run: bool) -> Answer:
    """Move the sessions that are due, now. Hooks and the scheduled snapshot do the same.

    It exits 1 if a session is due and stays where it is.
    """
    with lock():
        pool, cases = sweep(dry_run=dry_run)
    told = [case for case in cases if case.cause or case.remedy]
    stuck = sum(not case.remedy for case in told)
    answer = Answer.headed(
        f"{len(told)} of {len(cases)} sessions are due, and {stuck} of those stay",
        map(Case.line, told),
        pool.problems,
        verdict=Verdict.REFUSED if stuck else Verdict.OK,
        sessions=[case.facts() for case in told],
    )
    answer.notes += [note for case in cases for note in case.notes]
    return answer


def lock() -> AbstractContextManager[None]:
    return files.locked(paths.jobs("ccswitch", "sweep.lock"), timeout=120)


def sweep(*, dry_run: bool = False) -> tuple[Pool, list[Case]]:
    """Call with the lock held."""
    began, frozen = time.monotonic(), freeze.notice()
    if not dry_run:
        _let_turns_settle()
        if not frozen:
            _finish_restarts()
    pool, reader = Pool(), pulse.Reader()
    cases = [Case(reader.read(s), bound) for s, bound in pool.bound if s.kind != "print"]
    pool.problems += [
        c.reading.pulse.evidence for c in cases if c.reading.pulse.state is State.UNKNOWN
    ]
    for case in cases:
        _learn_from(case, pool, dry_run=dry_run)
    woken = 0
    for case in sorted(cases, key=lambda case: (case.bound.way is not Way.LIVE, not case.stopper)):
        if case.reading.pulse.state is State.UNKNOWN:
            continue
        case.cause = mover.cause_of(case, pool)
        allowed = not frozen and (pool.rules.auto_move or case.cause is Cause.ASKED)
        if case.cause:
            mover.find_target(case, pool, measure=allowed and not dry_run)
        if case.target and not allowed:
            case.obstacle = f"the fleet is {frozen}" if frozen else OFF
        elif (
            case.target
            and case.bound.way is not Way.LIVE
            and time.monotonic() - began > RESTARTS_FOR
        ):
            case.obstacle = "its turn comes in the next sweep"
        elif case.target:
            mover.carry_out(case, pool, dry_run=dry_run)
        if case.stopper and not frozen and not dry_run:
            woken += _wake_if_clear(case, pool, woken)
        if case.obstacle and not case.remedy and not dry_run:
            own = pool.seats.get(case.bound.account or "")
            numbers = own.numbers() if own else "a token"
            why = f"{case.cause}, but {case.obstacle.partition(';')[0]}; on {numbers}"
            journal.decided(why, case.reading.session.sid, once=True)
    if not dry_run:
        waiting = any(case.target and not case.remedy for case in cases) and pool.rules.auto_move
        asked = any(case.cause is Cause.ASKED and not case.remedy for case in cases)
        (files.touch if waiting or asked else files.remove)(paths.jobs("ccswitch", "due"))
        alerts.report({"ccswitch": outcomes.findings(pool, cases)})
        alerts.send()
    return pool, cases


def _let_turns_settle() -> None:
    """A hook runs a moment before the transcript and the roster show that its turn has ended."""

    def shows(marker: str) -> bool:
        pid, _, failed_at = marker.partition("-")
        if not (session := roster.of_process(int(pid))):
            return True
        reading = pulse.read(session)
        if not failed_at:
            return not reading.pulse.state.in_turn
        error = reading.tail and reading.tail.error
        at_rest = not reading.pulse.state.in_turn or gate.only_subagents_work(reading)
        return bool(error and error.at >= float(failed_at) - SHOWS_WITHIN and at_rest)

    markers = TURNS_ENDED.all()
    for marker in markers:
        TURNS_ENDED.remove(marker)
    for _ in clock.ticks(SHOWS_WITHIN):
        if not (markers := [marker for marker in markers if not shows(marker)]):
            return


def _learn_from(case: Case, pool: Pool, *, dry_run: bool) -> None:
    """A limit or a failed login is a reading of the account that the session was on then."""
    error, seat = case.stopper, pool.seats.get(case.bound.account or "")
    if not error or not seat or not case.stopped_here:
        return
    with nullcontext(seat.meter) if dry_run else meter.editing(seat.name) as known:
        if error.at_limit:
            limit = error.quota_limits
            window = (limit.rate_limit_type if limit else None) or meter.FIVE_HOUR
            known.take({window: Window(1, limit.resets_at if limit else None, error.at)}, "a limit")
        elif error.at > max(known.at or 0, known.retired_at or 0):
            known.retired_at = error.at
    if not dry_run:
        seat.meter = meter.load(seat.name)


def _wake_if_clear(case: Case, pool: Pool, ahead: int) -> bool:
    """Whether it was woken in its place among those that wait for a reset."""
    error, own, now = case.stopper, pool.seats.get(case.bound.account or ""), time.time()
    assert error
    if case.remedy and case.target:
        mover.wake(case, "You are on another account now.")
        case.remedy += ", and woken"
        return False
    if not own or not choice.serves(own, Cause.WALL, case.model, pool.rules, now):
        return False
    if not case.stopped_here:  # it was moved or resumed while its request was under way, or since
        if pool.rules.auto_move and mover.wake(case, "You are on another account now."):
            case.remedy = f"woken on {own.name}"
        return False
    # A reading just under 100% must not send it against the same wall again and again.
    hint = (error.quota_limits.resets_at if error.quota_limits else None) or 0
    confirmed = (own.meter.at or 0) > error.at and (
        pool.standing(own) is Standing.ROOM or (own.meter.at or 0) > hint
    )
    record = case.reading.session.lineage
    armed = record and any(post.paths_of(kind, record.thread) for kind in (Wake, Letter))
    delay = ahead * pool.rules.wake_stagger.seconds
    if not (
        confirmed
        and armed
        and mover.wake(case, "A fresh reading shows room again.", not_before=now + delay)
    ):
        return False
    case.remedy = f"woken in {delay:.0f}s, after a confirmed reset"
    journal.decided(f"{case.remedy}; on {own.numbers()}", case.reading.session.sid)
    return True


def _finish_restarts() -> None:
    """Bring back a session whose mover was killed between its exit and its resume."""
    folder = os.path.dirname(mover.history_path(""))
    files.prune(folder, 7 * 86400)
    for name in (name for name in files.names(folder) if name.endswith(".json")):
        thread = name.removesuffix(".json")
        with suppress(Failure):  # fleet-stability tells of one that does not come back
            past = store.load(path := mover.history_path(thread), History)
            if not past or not past.restarting_to:
                continue
            record = records.departure(thread)
            left = record and record.ending and record.ending.reason is Departure.MOVED
            if record and left and thread not in roster.read().conversations:
                plan = msgspec.structs.replace(
                    resume.plan(record.sid, over_cap=True),
                    account=past.restarting_to,
                    unattended=True,
                    socket=record.tmux_socket,
                    place=record.place,
                )
                resume.resume(plan)
                journal.decided(
                    f"its restart on {past.restarting_to} was cut off, and is finished", record.sid
                )
            store.save(path, msgspec.structs.replace(past, restarting_to=None))


def _in_the_background(place_in_line: int) -> None:
    try:
        with lock():
            os.close(place_in_line)  # whatever happens from here on needs another sweep
            sweep()
    except Exception as error:
        log("ccswitch", f"SWEEP failed: {error!r}")


if __name__ == "__main__":
    _in_the_background(int(sys.argv[1]))
