"""Whether a letter would bring a session to a turn. Keep one `Reach` for one look at the fleet."""

from __future__ import annotations

from functools import cached_property

from fleettools.core.verdict import CouldNotLook
from fleettools.observe import owner, roster
from fleettools.observe.owner import Life
from fleettools.observe.roster import Session
from fleettools.records import session as records
from fleettools.records.session import Departure


class Reach:
    @cached_property
    def live(self) -> dict[str | None, Session]:
        """By thread."""
        return {owner.thread_of(session): session for session in roster.read().sessions}

    def has_gone(self, thread: str) -> bool:
        """One that has only expired has not: mail resumes it."""
        if thread in self.live:
            return False
        last = records.departure(thread) if thread else None
        if last and last.ending and last.ending.reason is Departure.EXPIRED:
            return False
        if thread and (found := owner.judge(thread)).life is Life.UNKNOWN:
            raise CouldNotLook(found.why)
        return not thread or found.life is Life.DEAD
