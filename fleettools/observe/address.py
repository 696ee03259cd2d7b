"""From what a caller typed to exactly one session. No prefix and no near match will do."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from fleettools.core import clock
from fleettools.core.verdict import CouldNotLook, Refused
from fleettools.observe import caller, roster, transcript
from fleettools.observe.roster import Roster, Session
from fleettools.records import archive
from fleettools.records import session as records
from fleettools.records import task as tasks
from fleettools.records.session import SessionRecord

HOOK_LAG = 2.0
MOST_CANDIDATES = 12


class NotLive(Refused):
    """It looked at every session, and none answers to this."""


class Unlinked(CouldNotLook):
    """A process has changed conversation, and no hook has said how."""


class Conversation(NamedTuple):
    sid: str
    cwd: str
    record: SessionRecord | None
    live: Session | None = None

    def transcript(self) -> str | None:
        return transcript.find(self.sid, self.cwd) or archive.transcript(self.sid)


def live(target: str) -> Session:
    """The live session with this UUID (now or before a `/clear`), task slug or name."""
    for spent in clock.ticks(HOOK_LAG):
        try:
            return _live(target, roster.read())
        except Unlinked:
            if spent >= HOOK_LAG:
                raise
    raise AssertionError("the last tick returns or raises")


def live_or_own(target: str | None) -> Session:
    """With no target, the caller's own session."""
    if target is not None:
        return live(target)
    if not (own := caller.session()):
        raise Refused("this is not inside a session; give one with --sid")
    return own


def conversation(target: str) -> Conversation:
    """Like `live`, but an ended conversation will do."""
    try:
        session = live(target)
    except NotLive:
        if found := _ended(target):
            return found
        raise
    if not session.sid:
        raise CouldNotLook(session.problem or "the session has no UUID yet")
    return Conversation(session.sid, session.cwd, session.lineage, session)


def _live(target: str, fleet: Roster) -> Session:
    bound = _binding(target)
    found = [s for s in fleet.sessions if s.sid == target.lower()]
    if bound:
        found = found or [s for s in fleet.sessions if s.lineage and bound(s.lineage)]
    elif named := [s for s in fleet.sessions if s.name == target]:
        if not caller.is_person():
            raise Refused(f"a name is only for a person at a terminal{_listing(named)}")
        found = named
    if len(found) > 1:
        raise Refused(f"{target} is {len(found)} live sessions{_listing(found)}")
    if found:
        if found[0].problem and not found[0].record:
            raise CouldNotLook(found[0].problem)
        return found[0]
    for session in fleet.sessions:
        if bound and session.record and bound(session.record):
            raise Unlinked(
                f"the process of {target} now holds {session.sid}, and no hook said whether that"
                " was /clear or /resume; use that UUID"
                + ", and run `fleet up` to wire the hooks"
                * session.agent.is_wired
            )
    hidden = [s.problem for s in fleet.sessions if s.problem and not s.sid]
    if problems := hidden + fleet.record_problems:
        raise CouldNotLook(f"{target} may be a session that cannot be seen: {problems[0]}")
    if bound:
        raise NotLive(f"{target} is not running; see fleet status --ended")
    like = [s for s in fleet.sessions if target.lower() in f"{s.sid} {s.name}".lower()]
    raise NotLive(
        f"{target!r} is not a full UUID, a task's slug or an exact name"
        + _listing(like or fleet.sessions)
    )


def _binding(target: str) -> Callable[[SessionRecord], bool] | None:
    """The test of whether a record is the one meant, for a UUID or a known slug."""
    if tasks.is_uuid(target):
        return lambda record: target.lower() in record.sids
    if task := tasks.load(target):
        return lambda record: record.thread == task.thread
    return None


def _ended(target: str) -> Conversation | None:
    bound = _binding(target)
    known = records.ended_as(target.lower()) if tasks.is_uuid(target) else tasks.load(target)
    if bound and known and (last := records.departure(known.thread)) and bound(last):
        return Conversation(last.sid, last.cwd, last)
    departed, problems = records.ended()
    if bound:
        found = [r for r in departed if r.sid == target.lower()] or list(filter(bound, departed))
    else:
        found = [r for r in departed if r.name == target] if caller.is_person() else []
        if len(found) > 1:
            raise Refused(f"{target} names several; use one of {', '.join(r.sid for r in found)}")
    if found:
        return Conversation(found[0].sid, found[0].cwd, found[0])
    if problems and bound:
        raise CouldNotLook(f"{target} may be in a record that cannot be read: {problems[0]}")
    if tasks.is_uuid(target) and (path := transcript.find(target.lower(), "")):
        cwd = next((line.cwd for line in transcript.backwards(path) if line.cwd), "")
        return Conversation(target.lower(), cwd, None)
    return None


def _listing(sessions: list[Session]) -> str:
    rows = [f"\n  {s.sid}  {s.name}  (pid {s.process.pid})" for s in sessions[:MOST_CANDIDATES]]
    if len(sessions) > MOST_CANDIDATES:
        rows.append(f"\n  and {len(sessions) - MOST_CANDIDATES} more; see fleet status")
    return f"; candidates:{''.join(rows)}" if rows else ""
