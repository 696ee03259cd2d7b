"""The cap: whether one more session may start, and the slot that is kept for it meanwhile."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import msgspec

from fleettools.core import clock, freeze, process, settings
from fleettools.core.log import log
from fleettools.core.verdict import CouldNotLook, TurnedAway, Verdict
from fleettools.observe import headroom, memory, roster
from fleettools.records import lease
from fleettools.records.host import Level

SLOT_SECONDS = 2400
"""Long enough for two worktrees to be set up."""


class Admission(msgspec.Struct, frozen=True):
    verdict: Verdict
    reason: str
    live: int | None = None
    cap: int | None = None
    danger: bool = False

    @property
    def headline(self) -> str:
        return f"{self.verdict.heading} {self.reason}"

    def facts(self) -> dict[str, Any]:
        return {"live": self.live, "max_sessions": self.cap, "danger": self.danger}


def decide(seen: int, unsure: list[str], cap: int) -> Admission:
    """`unsure` has a reason for each process that may be one more session."""
    if seen >= cap:
        remedy = f"see session-cap expire -n, or run: {raise_cap(seen + 1)}"
        return Admission(Verdict.REFUSED, f"{seen} of {cap} sessions; {remedy}", seen, cap)
    if unsure:
        reason = f"at {len(unsure)} more besides {seen} of {cap} sessions: {unsure[0]}"
        return Admission(Verdict.COULD_NOT_LOOK, reason, None, cap)
    return Admission(Verdict.OK, f"{seen} of {cap} sessions", seen, cap)


def raise_cap(to: int) -> str:
    return f"fleet config session_cap.max_sessions {to}"


def check(book: lease.Book | None = None, ahead: int = 0) -> Admission:
    admission = look(book, ahead)
    if admission.verdict is not Verdict.OK:
        log("session-cap", admission.headline)
    return admission


def look(book: lease.Book | None = None, ahead: int = 0) -> Admission:
    """Like `check`, with no log. Memory or the count can refuse even if the other is unknown."""
    counted = _count(book, ahead)
    try:
        level, reasons = headroom.judge(memory.read())
    except CouldNotLook as error:
        blind = Admission(Verdict.COULD_NOT_LOOK, f"at memory: {error}", counted.live, counted.cap)
        return blind if counted.verdict is Verdict.OK else counted
    if level is not Level.DANGER:
        return counted
    reason = f"memory is in DANGER: {', '.join(reasons)}; see session-cap expire -n and orphans"
    return Admission(Verdict.REFUSED, reason, counted.live, counted.cap, danger=True)


def _count(book: lease.Book | None, ahead: int) -> Admission:
    # Slots are read first: one is let go only after its session has a record.
    try:
        reserved, unsure = (
            {held.key for held in (book or lease.store_for("slots").read()).held()},
            [],
        )
    except CouldNotLook as error:
        reserved, unsure = set(), [str(error)]
    try:
        cap = settings.load(settings.SessionCap).max_sessions
        sessions = [session for session in roster.read().sessions if not session.is_helper]
    except CouldNotLook as error:
        return Admission(Verdict.COULD_NOT_LOOK, str(error))
    # Our own record vouches for a process even when Claude Code's file does not.
    # One that was asked to leave removes that file a moment before it ends, and is no mystery.
    unseen = (s for s in sessions if not s.entry and not (s.record and s.record.leaving))
    unsure += [s.problem for s in unseen if s.problem]
    vouched = sum(1 for s in sessions if s.entry or s.record or not s.problem)
    starting = len(reserved - {session.sid for session in sessions})
    return decide(vouched + starting + ahead, unsure, cap)


def enforce(admission: Admission, *, over_cap: bool) -> list[str]:
    """Raise if the start must not happen; otherwise, whatever must be said about it."""
    if admission.verdict is Verdict.COULD_NOT_LOOK:
        return [f"{admission.headline}; STARTING ANYWAY, WITH THE CAP UNCHECKED"]
    if admission.verdict is Verdict.OK:
        return []
    if admission.danger or not over_cap:
        raise TurnedAway(admission.reason, **admission.facts())
    return [f"Starting over the cap: {admission.live} of {admission.cap} sessions already run."]


def await_room(
    timeout: float, *, over_cap: bool, say: Callable[[str], None], slots: int = 1
) -> bool:
    """Whether there was room in time. A start that waits is automatic, so a freeze holds it."""
    said = False
    for spent in clock.ticks(timeout, every=0.5):
        if spent >= timeout:
            break
        if frozen := freeze.notice():
            if not said:
                say(f"The start waits: the fleet is {frozen}")
            said = True
            continue
        with suppress(TurnedAway):
            enforce(look(ahead=slots - 1), over_cap=over_cap)
            return True
    return False


@contextmanager
def slot(*sids: str, over_cap: bool) -> Iterator[list[str]]:
    """Count, and reserve one for each or none, under one lock.

    The block must leave each new session with a record.
    """
    slots, ahead = lease.store_for("slots"), len(sids) - 1

    def release(reserved: list[lease.Lease]) -> None:
        with suppress(CouldNotLook), slots.edit() as book:  # they end with this process anyway
            for held in reserved:
                book.release(held)

    with ExitStack() as cleanup:
        try:
            with slots.edit() as book:
                notes = enforce(check(book, ahead), over_cap=over_cap)
                reserved = [book.grant(sid, process.me().identity, SLOT_SECONDS) for sid in sids]
            cleanup.callback(release, reserved)
        except CouldNotLook as error:
            # The count may still be there to read, even though no slot can be kept.
            notes = enforce(check(lease.Book(), ahead), over_cap=over_cap)
            notes.append(f"{error.headline}; STARTING ANYWAY, WITH NO SLOT RESERVED")
        for note in notes:
            log("session-cap", f"{sids[0]}: {note}")
        yield notes
