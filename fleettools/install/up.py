"""`fleet up`."""

from __future__ import annotations

import click

from fleettools.act import admit, track
from fleettools.core import programs, settings
from fleettools.core.command import command, dry_run
from fleettools.core.verdict import Answer
from fleettools.install import change, wiring
from fleettools.observe import roster
from fleettools.sessions import status


@command(example="fleet up -n")
@click.option("--statusline", is_flag=True, help="Also show context used, before your status line.")
@dry_run
def up(statusline: bool, dry_run: bool) -> Answer:
    """Wire the hooks, schedule the jobs, and show the fleet.

    It keeps everything else in settings.json, backs that up first, and is safe to run again.
    """
    programs.find("tmux")
    cap = settings.load(settings.SessionCap).max_sessions
    changes = wiring.repair(dry_run=dry_run, status_line=statusline)
    sessions = roster.read().sessions
    unrecorded = [] if dry_run else track.catch_up(sessions)
    notes = unrecorded + wiring.notes() + wiring.missing("claude")
    if len(sessions) > cap:
        notes.append(
            f"{len(sessions)} sessions run and the cap is {cap}, so no more will start."
            f" To change it: {admit.raise_cap(len(sessions) + 1)}"
        )
    fleet = status.overview()
    text = f"{change.report(changes, dry_run=dry_run)}\n\n{fleet.text}"
    notes += fleet.notes
    return Answer(text, verdict=fleet.verdict, notes=notes, changes=changes, **fleet.data)
