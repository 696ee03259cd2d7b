"""The conversations that a reboot or the death of tmux cut off, and that could be restored."""

from __future__ import annotations

from fleettools.core.verdict import CouldNotLook
from fleettools.observe import transcript
from fleettools.observe.roster import Roster
from fleettools.records import session as records
from fleettools.records import task as tasks
from fleettools.records.session import SessionRecord


def conversations(fleet: Roster) -> tuple[list[SessionRecord], list[str]]:
    """In the order of their tmux windows, and any problems. One with no prompt yet is none."""
    gone, problems = records.lost()
    back, finder = fleet.conversations, transcript.Finder()
    found = [r for r in gone if not back & {r.sid, r.thread} and finder.find(r.sid, r.cwd)]
    found = [record for record in found if not _is_superseded(record)]
    found.sort(key=lambda r: (r.place.session, r.place.index) if r.place else (r.name, 0))
    return found, problems


def _is_superseded(record: SessionRecord) -> bool:
    """Its task has gone to another session since, so it would do the same work again."""
    try:
        return bool(record.task) and tasks.of_session(record) is None
    except CouldNotLook:
        return False
