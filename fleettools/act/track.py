"""Keeps each session's record in step with what its process is doing."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress

from fleettools.core import process, tmux
from fleettools.core.verdict import CouldNotLook
from fleettools.observe import flags, panes
from fleettools.observe.roster import Session
from fleettools.records import session as records
from fleettools.records.session import Departure, LastStop, Place, SessionRecord


def note(
    session: Session,
    sid: str,
    *,
    cwd: str = "",
    cleared: bool = False,
    stop: LastStop | None = None,
    scratch: str | None = None,
) -> SessionRecord:
    """Record that the process now holds `sid`. Only `cleared` links that to what it held before."""
    identity = session.process.identity

    def change(record: SessionRecord | None) -> SessionRecord:
        follows = session.entry.follows if session.entry else []
        if record and (cleared or record.sid in follows) and record.sid != sid:
            record.sids.append(sid)
            record.scratch = None
        if not record or record.sid != sid:
            before = record
            record = records.begin(identity, sid, session.cwd or cwd, [])
            record.flags = session.agent.lasting(flags.of(session))
            record.agent = session.agent.name
            if before:
                record.launched, record.place = before.launched, before.place
            record.tmux_socket = tmux.socket_in(process.variable(identity.pid, "TMUX"))
        if session.entry:
            record.registered = True
            record.name = Session(session.process, session.entry, record).name
        record.last_stop = stop or record.last_stop
        record.scratch = scratch or record.scratch
        return record

    return records.update(identity, change)


def record_of(session: Session) -> SessionRecord:
    """The record of its present conversation, made now if no hook has made it."""
    if session.lineage and not _is_unwritten(session):
        return session.lineage
    if not session.sid:
        raise CouldNotLook(session.problem or f"{session.name} has no UUID yet")
    return note(session, session.sid)


def _is_unwritten(session: Session) -> bool:
    """It has a UUID that follows on from its record's, and only the reading knows that so far."""
    if not (session.entry and session.entry.follows):
        return False
    stored = records.of_process(session.process.identity)
    return stored is not None and stored.sid in session.entry.follows and stored.sid != session.sid


def place_of(pane: tmux.Pane | None) -> Place | None:
    if not (pane and (server := process.find(pane.server))):
        return None
    return Place(server.identity, pane.session, pane.window, pane.index)


def locate(session: Session, finder: panes.Finder | None = None) -> None:
    """Record where in tmux the session is, so that it can be put back there."""
    with suppress(CouldNotLook):  # `fleet status` names a server that does not answer
        place = place_of((finder or panes.Finder()).find(session))
        if place and not (session.record and session.record.place == place):
            records.amend(session.process.identity, place=place)


def departed(record: SessionRecord, *, signalled: bool) -> None:
    """Call while its process still runs. A signal can be a person's doing, or a shutdown's."""
    # Filed first, because Claude Code cuts this hook off and tmux may be slow.
    records.end(record, Departure.SIGNALLED if signalled else Departure.EXITED)
    if signalled and record.place and record.place.server.alive():
        with suppress(CouldNotLook):
            others = {pane.id for pane in tmux.panes(record.tmux_socket)}
            pane = process.variable(record.process.pid, "TMUX_PANE")
            if pane and others and pane not in others:
                records.end(record, Departure.CLOSED)


def catch_up(sessions: Iterable[Session]) -> list[str]:
    """Record what no hook reports: sessions that ran before the hooks did, renames, and deaths.

    Returns why any session still has no record.
    """
    finder, problems = panes.Finder(), []
    for session in sessions:
        if session.entry and session.kind != "print":
            try:
                if not session.record or _is_unwritten(session):
                    record_of(session)
            except CouldNotLook as error:
                problems.append(str(error))
            locate(session, finder)
    records.tidy()
    return problems
