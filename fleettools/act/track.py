"""Keeps each session's record in step with what its process is doing."""

from __future__ import annotations

from collections.abc import Sequence

from fleettools.core import process, tmux
from fleettools.observe import flags
from fleettools.observe.roster import Session
from fleettools.records import flag_file
from fleettools.records import session as records
from fleettools.records.session import LastStop, SessionRecord


def lasting_flags(arguments: Sequence[str]) -> list[str]:
    """The flags to resume with, in a form that is safe to store."""
    kept = []
    for flag, values in flags.parse(arguments):
        inline = flag in ("--settings", "--mcp-config")
        kept += [flag, *(flag_file.keep(v) if inline and flags.is_json(v) else v for v in values)]
    return kept


def note(
    session: Session,
    sid: str,
    *,
    cwd: str = "",
    cleared: bool = False,
    stop: LastStop | None = None,
) -> SessionRecord:
    """Record that the process now holds `sid`. Only `cleared` links that to what it held before."""
    identity = session.process.identity

    def change(record: SessionRecord | None) -> SessionRecord:
        if record and cleared and record.sid != sid:
            record.sids.append(sid)
        if not record or record.sid != sid:
            before = record
            record = records.begin(identity, sid, session.cwd or cwd, [])
            record.flags = lasting_flags(flags.of(session))
            record.launched = bool(before and before.launched)
            record.tmux_socket = tmux.socket_in(process.variable(identity.pid, "TMUX"))
        if session.entry:
            record.registered = True
            record.name = Session(session.process, session.entry, record).name
        record.last_stop = stop or record.last_stop
        return record

    return records.update(identity, change)
