"""`self-compact`."""

from __future__ import annotations

import click

from fleettools.act import keyboard, speak, wakes
from fleettools.core import given, words
from fleettools.core.command import command, dry_run
from fleettools.core.verdict import Answer, Refused
from fleettools.nudge import arming
from fleettools.observe import address, arguments, panes
from fleettools.records.post import Compact

MOST_BYTES = 700
"""Claude Code folds a longer paste, and then it cannot be checked before Enter."""


@command(example='self-compact --keep "the plan is in NOTES.md; step 3 is next"')
@click.option("--keep", help="What the summary must keep.")
@arguments.sid_option
@dry_run
def self_compact(keep: str | None, sid: str | None, dry_run: bool) -> Answer:
    """Have /compact typed once this turn has ended, and be woken afterwards."""
    keep = " ".join(given.text(keep, "--keep", MOST_BYTES).split()) if keep else ""
    speak.insist_it_can_be_woken(session := address.live_or_own(sid))
    session.insist_it_is_wired("self-compact")
    keyboard.as_text(keep, session.cwd)
    if not panes.find(session):
        raise Refused(f"{session.name} is not in a tmux pane, so /compact cannot be typed")
    if dry_run:
        return Answer(words.one_line(f"OK would compact {session.name}"), **session.facts())
    text = "Carry on with your work." + (f" You asked to keep: {keep}" if keep else "")
    notes = wakes.leave(arming.wake_for(session, text, Compact(keep)))
    said = "OK end your turn now: /compact will be typed, and you will be woken after it"
    return Answer(said, notes=notes, **session.facts())
