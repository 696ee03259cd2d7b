"""Who holds a slug or an item, and whether they live. Unknown is never dead."""

from __future__ import annotations

from enum import StrEnum

import msgspec

from fleettools.core.verdict import CouldNotLook, Refused
from fleettools.observe import roster
from fleettools.observe.roster import Session
from fleettools.records import lease
from fleettools.records import session as records
from fleettools.records.lease import Lease
from fleettools.records.task import Task


class Life(StrEnum):
    LIVE = "LIVE"
    DEAD = "DEAD"
    UNKNOWN = "UNKNOWN"


class Owner(msgspec.Struct, frozen=True):
    thread: str
    life: Life
    sid: str | None
    why: str = ""
    held: Lease | None = None
    """The lease that was judged. Only that very one can be taken over."""

    @property
    def is_foreign(self) -> bool:
        return self.held is not None and self.held.is_foreign

    def __str__(self) -> str:
        who = self.sid or f"the session {self.thread}"
        return f"{who}, which is {self.life}{self.why and f': {self.why}'}"


def slug_leases(slug: str) -> lease.Store:
    """A book for each slug, so that its generation is the slug's epoch."""
    return lease.store_for(f"slugs/{slug}")


def thread_of(session: Session) -> str | None:
    """None for one that no tool has recorded, and that therefore owns nothing."""
    if session.lineage:
        return session.lineage.thread
    earlier = records.ended_as(session.sid) if session.sid else None
    return earlier.thread if earlier else None


def of(held: Lease, first_sid: str | None = None) -> Owner:
    if held.is_foreign:
        host = held.host.rpartition(" ")[0]
        life, how = (
            (Life.DEAD, "has stopped renewing") if held.has_lapsed else (Life.LIVE, "renews")
        )
        return Owner(str(held.holder), life, None, f"{host} {how} its lease", held)
    return msgspec.structs.replace(judge(str(held.holder), first_sid), held=held)


def insist_it_has_not_moved(task: Task | None) -> None:
    """No file here says so when a session on another machine has taken a slug."""
    held = slug_leases(task.slug).read().leases.get(task.slug) if task and lease.sharing() else None
    if held and held.is_foreign:
        raise Refused(f"{held.key} now belongs to {of(held)}")


def judge(thread: str, first_sid: str | None = None) -> Owner:
    try:
        fleet = roster.read()
        for session in fleet.sessions:
            if thread_of(session) == thread or (first_sid and session.sid == first_sid):
                return Owner(thread, Life.LIVE, session.sid)
        last = records.departure(thread)
    except CouldNotLook as error:
        return Owner(thread, Life.UNKNOWN, first_sid, str(error))
    sid = last.sid if last else first_sid
    doubts = [s.problem for s in fleet.sessions if s.problem and not s.sid] + fleet.record_problems
    if thread in fleet.conversations:
        doubts.append("its process has changed conversation, and no hook said how")
    if last and last.ending and last.ending.reason is not records.Departure.SWITCHED:
        doubts += ["its process has not ended yet"] * last.process.alive()
    return Owner(thread, Life.UNKNOWN, sid, doubts[0]) if doubts else Owner(thread, Life.DEAD, sid)


def check_not_superseded(task: Task | None, session: Session | None) -> None:
    """Call before any write on a task's behalf."""
    if (
        task
        and session
        and (thread := thread_of(session)) != task.thread
        and thread in task.superseded
    ):
        raise Refused(
            f"you were superseded on {task.slug}, which {task.sid} owns now; stop work on it"
        )
