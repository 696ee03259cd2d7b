"""`session-cap pin` and `unpin`."""

from __future__ import annotations

from fleettools.act import track
from fleettools.core import words
from fleettools.core.command import command, dry_run
from fleettools.core.verdict import Answer
from fleettools.observe import address, arguments
from fleettools.records.markers import PINNED
from fleettools.session_cap import holds


@command(example="session-cap pin fix-login")
@arguments.uuid()
@dry_run
def pin(target: str, dry_run: bool) -> Answer:
    """Keep a session from ever expiring, through /clear and resume too."""
    session = address.live(target)
    if not dry_run:
        PINNED.add(track.record_of(session).thread)
    text = f"OK {session.name} {'would be' if dry_run else 'is'} pinned"
    return Answer(words.one_line(text), **session.facts(), pinned=True)


@command(example="session-cap unpin fix-login")
@arguments.uuid()
@dry_run
def unpin(target: str, dry_run: bool) -> Answer:
    """Let a session expire again."""
    sid, _, record, live = address.conversation(target)
    theirs = live and holds.pinned_in_claude_code(live)
    if record and not dry_run:
        PINNED.remove(record.thread)
    notes = ["It is also pinned in Claude Code's agent view, and that stands."] if theirs else []
    text = f"OK {target} {'would be' if dry_run else 'is'} unpinned"
    return Answer(words.one_line(text), notes=notes, sid=sid, pinned=False)
