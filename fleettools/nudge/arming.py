"""What `nudge`, `drive-gate` and `self-compact` share: making a wake that is sure to arrive."""

from __future__ import annotations

from fleettools.act import speak, track
from fleettools.core.verdict import Refused
from fleettools.observe import caller
from fleettools.observe.roster import Session
from fleettools.records import post
from fleettools.records.post import Compact, Wake, When, Work


def check(session: Session) -> None:
    if session.kind == "print":
        raise Refused(f"{session.name} is run by a program, and ends with its turn")
    if obstacle := speak.obstacle(session):
        raise Refused(f"a wake could never reach {session.name}: {obstacle}")


def wake_for(session: Session, text: str, when: When) -> Wake:
    record, own = track.record_of(session), caller.session()
    by_itself = own is not None and own.process.pid == session.process.pid
    return Wake(
        thread=record.thread,
        key={Work: post.STANDING, Compact: post.COMPACT}.get(type(when), ""),
        sid=record.sid,
        text=text,
        sender="a nudge of your own" if by_itself else f"a nudge by {caller.described(own)}",
        when=when,
        armed_by=track.record_of(own).thread if own and own.kind != "print" else None,
    )


def standing(session: Session) -> Wake | None:
    return post.wake(session.lineage.thread, post.STANDING) if session.lineage else None
