"""What every act on a live session begins with: sole access, and a fresh reading."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from fleettools.core import clock, files, paths
from fleettools.core.verdict import CouldNotLook, Refused
from fleettools.observe import pulse, roster
from fleettools.observe.entry import Entry
from fleettools.observe.pulse import Reading, State
from fleettools.observe.roster import Session

LOCKS = 1024


@contextmanager
def alone_with(session: Session) -> Iterator[None]:
    # A fixed set of lock files, since one that is removed can have two holders.
    with files.locked(paths.jobs("sessions", "locks", str(session.process.pid % LOCKS))):
        yield


def only_subagents_work(reading: Reading) -> bool:
    """Claude Code calls a session busy for as long as a sub-agent of its own is."""
    entry = reading.session.entry
    return bool(entry and entry.status == "busy" and reading.tail and not reading.tail.mid_turn)


def at_rest(
    session: Session, *, limit_dialog: bool = False, subagents: bool = False
) -> tuple[Reading, Entry]:
    """Read again, and raise unless it is the same conversation, between turns and in no dialog."""
    for _ in clock.ticks(pulse.SETTLING):
        if not (now := roster.again(session)):
            raise Refused(f"{session.name} has gone")
        reading = pulse.read(now)
        settling = now.entry and now.entry.status != "busy" and reading.pulse.state.in_turn
        if not settling:
            break
    assert now
    state, evidence = reading.pulse.state, reading.pulse.evidence
    if state is State.UNKNOWN:
        raise CouldNotLook(f"at {now.name}: {evidence}")
    if now.sid != session.sid:
        raise Refused(f"{now.name} has just changed conversation, to {now.sid}")
    if state.in_turn and not (subagents and only_subagents_work(reading)):
        raise Refused(f"{now.name} is mid-turn ({state}); see fleet wait {now.sid}")
    if not now.entry or now.process.suspended:
        raise Refused(f"{now.name} is waiting on a person: {evidence}")
    if now.entry.status == "waiting" and not (limit_dialog and state is State.WALLED):
        raise Refused(f"{now.name} is in a dialog ({evidence}); see fleet attach {now.sid}")
    return reading, now.entry
