"""What `nudge`, `drive-gate` and `self-compact` share: making a wake that is sure to arrive."""

from __future__ import annotations

from fleettools.act import track
from fleettools.core.verdict import Refused
from fleettools.observe import caller
from fleettools.observe.roster import Session
from fleettools.records import post
from fleettools.records.post import Compact, Wake, When, Work


def wake_for(session: Session, text: str, when: When) -> Wake:
    record, own = track.record_of(session), caller.session()
    by_itself = is_caller(session)
    wake = Wake(
        thread=record.thread,
        key={Work: post.STANDING, Compact: post.COMPACT}.get(type(when), ""),
        sid=record.sid,
        text=text,
        sender="a nudge of your own" if by_itself else f"a nudge by {caller.described(own)}",
        when=when,
        armed_by=track.record_of(own).thread if own and own.kind != "print" else None,
    )
    if isinstance(when, Work) and (earlier := standing(session)) and isinstance(earlier.when, Work):
        when.queue = when.queue or earlier.when.queue
        if by_itself:  # or one that re-arms on every wake would be woken for ever
            when.told, when.telling = earlier.when.told, earlier.when.telling
            wake.attempt = earlier.attempt
        elif own and earlier.armed_by != wake.armed_by:
            if text != earlier.text:
                raise Refused(f"{session.name} has a standing wake that is not yours to replace")
            wake.armed_by = earlier.armed_by
    return wake


def is_caller(session: Session) -> bool:
    own = caller.session()
    return own is not None and own.process.pid == session.process.pid


def standing(session: Session) -> Wake | None:
    return post.wake(session.lineage.thread, post.STANDING) if session.lineage else None
