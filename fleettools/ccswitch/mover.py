"""Deciding about one session, and carrying that out. Sweeps, requests and drills all come here."""

from __future__ import annotations

import time
from typing import Any

import msgspec

from fleettools.act import gate, restart, track, wakes
from fleettools.ccswitch import choice, journal, move, probe
from fleettools.ccswitch.choice import Cause, Seat, Standing
from fleettools.ccswitch.pool import Pool
from fleettools.core import clock, paths, store, words
from fleettools.core.verdict import Failure, Refused
from fleettools.observe.binding import Binding, Way
from fleettools.observe.lines import Assistant
from fleettools.observe.pulse import Reading
from fleettools.records import post
from fleettools.records.markers import ASKED_TO_MOVE, HELD
from fleettools.records.post import Unstuck, Wake
from fleettools.records.session import Departure

MOST_RESTARTS = 12
RESTARTS_WITHIN = 300


class History(store.Record):
    """One conversation's moves."""

    moved_at: float = 0
    restarts: int = 0
    """In a row, each soon after the last."""
    held_since: float | None = None
    """When its sub-agents first held up a restart."""
    restarting_to: str | None = None
    """Set for as long as it may have left and not come back."""


class Case(msgspec.Struct):
    reading: Reading
    bound: Binding
    cause: Cause | None = None
    target: Seat | None = None
    remedy: str | None = None
    """What was done, or with a dry run would be."""
    obstacle: str | None = None
    notes: list[str] = []

    @property
    def stopper(self) -> Assistant | None:
        """The limit or failed login on which its last turn ended. A server's error is neither."""
        error = self.reading.tail and self.reading.tail.error
        return error if error and (error.at_limit or error.needs_login) else None

    @property
    def stopped_here(self) -> bool:
        """False for the answer to a request that left before the session came to this account."""
        error, tail = self.stopper, self.reading.tail
        return bool(error and tail and (tail.sent_at or error.at) >= self.bound.since)

    @property
    def model(self) -> str | None:
        """One that has never answered is known only by the window that refused it."""
        limit = self.stopper and self.stopper.quota_limits
        answered = self.reading.tail.model if self.reading.tail else None
        return " ".join(filter(None, [answered, limit.rate_limit_type if limit else None])) or None

    def facts(self) -> dict[str, Any]:
        return self.reading.session.facts() | {
            "on": self.bound.account,
            "way": self.bound.way,
            "cause": self.cause,
            "to": self.target.name if self.target else None,
            "remedy": self.remedy,
            "obstacle": self.obstacle,
        }

    def line(self) -> str:
        outcome = self.remedy or f"stays: {self.obstacle}"
        return words.one_line(
            f"{self.reading.session.name}: {self.cause or 'it stopped'}; {outcome}"
        )


def history_path(thread: str) -> str:
    return paths.jobs("ccswitch", "moves", f"{thread}.json")


def cause_of(case: Case, pool: Pool) -> Cause | None:
    if case.bound.way is Way.NEVER:
        return None
    own, lineage = pool.seats.get(case.bound.account or ""), case.reading.session.lineage
    by_readings = choice.due(own, case.model, pool.rules, time.time())
    if (error := case.stopper) and own is None:
        return Cause.WALL if error.at_limit else None
    # It may have come here since, to an account that is merely unmeasured.
    here = error and (case.stopped_here or by_readings)
    if here and own and not choice.serves(own, Cause.WALL, case.model, pool.rules, time.time()):
        return Cause.LOGIN if by_readings is Cause.LOGIN else Cause.WALL
    if lineage and lineage.thread in ASKED_TO_MOVE.all():
        return Cause.ASKED
    return by_readings


def find_target(case: Case, pool: Pool, *, measure: bool) -> None:
    """With `measure`, an account is read again if need be before a session is sent there."""
    assert case.cause
    others = [seat for seat in pool.ranked(case.model) if seat.name != case.bound.account]
    for seat in others if measure else ():
        fresh = clock.within(pool.rules.probe_every.seconds, seat.meter.at)
        if not fresh and pool.standing(seat) is not Standing.RETIRED:
            probe.refresh(seat, pool.rules.probe_every.seconds)
        serves = choice.serves(seat, case.cause, case.model, pool.rules, time.time())
        if serves and not seat.meter.failing:
            break
    ranked = (seat for seat in pool.usable(case.model) if seat.name != case.bound.account)
    serving = (
        s for s in ranked if choice.serves(s, case.cause, case.model, pool.rules, time.time())
    )
    if not (target := next(serving, None)):
        case.obstacle = "; ".join(["no other account is known to have room", *pool.problems[:1]])
    case.target = target


def carry_out(case: Case, pool: Pool, *, dry_run: bool = False, drill: bool = False) -> None:
    """A drill counts towards no limit on moves."""
    assert case.target
    session, target = case.reading.session, case.target
    own = pool.seats.get(case.bound.account or "")
    numbers = f"from {own.numbers() if own else 'a token in its environment'} to {target.numbers()}"
    way = move.way(case.bound, target.name)
    try:
        record = session.lineage if dry_run else track.record_of(session)
        path = history_path(record.thread) if record else ""
        past = (store.load(path, History) if path else None) or History()
        _check_limits(case, past, pool, way, record.thread if record else "", drill=drill)
        force = way is Way.RESTART and _subagents_have_had_their_time(
            case, past, pool, path, dry_run
        )
        if dry_run:
            if way is Way.RESTART:
                restart.check(session, stop_subagents=force)
        elif way is Way.LIVE:
            case.notes += move.retarget(session, case.bound, target.name)
        else:
            restart.check(session, stop_subagents=force)
            store.save(path, msgspec.structs.replace(past, restarting_to=target.name))
            restart.restart(session, Departure.MOVED, target.name, stop_subagents=force)
    except Failure as failure:
        case.obstacle = str(failure)
        return
    how = "link retargeted" if way is Way.LIVE else "exited and resumed"
    case.remedy = f"{'would be ' * dry_run}moved to {target.name}: {how}"
    target.sessions += 1
    if own:
        own.sessions -= 1
    if record and not dry_run:
        in_a_row = past.restarts if clock.within(RESTARTS_WITHIN, past.moved_at) else 0
        after = History(time.time(), in_a_row + (way is Way.RESTART))
        store.save(path, History(past.moved_at, past.restarts) if drill else after)
        ASKED_TO_MOVE.remove(record.thread)
        journal.decided(
            " ".join([f"{case.cause}; {how} {numbers}", *case.notes]), session.sid, drill=drill
        )


def _check_limits(
    case: Case, past: History, pool: Pool, way: Way, thread: str, *, drill: bool
) -> None:
    if thread in HELD.all():
        raise Refused(f"it is held; see ccswitch hold --release --sid {case.reading.session.sid}")
    if way is Way.NEVER:
        raise Refused(case.bound.why)
    if drill or case.cause in (Cause.ASKED, Cause.LOGIN):  # a retired account is never gone back to
        return
    if way is Way.RESTART and past.restarts >= MOST_RESTARTS and clock.within(3600, past.moved_at):
        raise Refused(f"it has been restarted {past.restarts} times in a row")
    if clock.within(pool.rules.debounce.seconds, past.moved_at):
        raise Refused(f"it was moved less than {pool.rules.debounce} ago")


def _subagents_have_had_their_time(
    case: Case, past: History, pool: Pool, path: str, dry_run: bool
) -> bool:
    """A restart ends sub-agents. One that met a limit has ended already, and holds nothing."""
    if not gate.only_subagents_work(case.reading):
        return False
    if past.held_since is None:
        past.held_since = time.time()
        if not dry_run:
            store.save(path, past)
    if time.time() - past.held_since < pool.rules.subagent_hold.seconds:
        raise Refused(
            f"its sub-agents are working, and hold a restart for {pool.rules.subagent_hold} at most"
        )
    return True


def wake(case: Case, why: str, *, not_before: float = 0) -> bool:
    """Have the watcher start its turn again. False if that has been asked for already."""
    error, record = case.stopper, case.reading.session.lineage
    assert error
    if not record or post.wake(record.thread, post.UNSTUCK):
        return False
    text = f"Your last turn was cut short by your account. {why} Carry on from where you stopped."
    when = Unstuck(error.at, not_before)
    case.notes += wakes.leave(
        Wake(
            thread=record.thread,
            key=post.UNSTUCK,
            sid=record.sid,
            text=text,
            sender="ccswitch",
            when=when,
        )
    )
    return True
