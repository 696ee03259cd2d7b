"""`fleet job`."""

from __future__ import annotations

import click

from fleettools.core.command import command, dry_run
from fleettools.core.verdict import Answer, WrongUsage
from fleettools.records.markers import PAUSED
from fleettools.schedules import jobs


@command(example="fleet job host-headroom")
@click.argument("name", required=False)
@click.option("--reload", is_flag=True, help="Load or unload jobs, to match what is turned on.")
@click.option("--pause/--unpause", default=None, help="Have its scheduler pass it over, or not.")
@dry_run
def job(name: str | None, reload: bool, pause: bool | None, dry_run: bool) -> Answer:
    """Run a scheduled job once, as its scheduler does."""
    known = {each.name: each for each in jobs.every_job()}
    if reload and name is None:
        from fleettools.install import change, schedule

        changes = change.carry_out(lambda _: schedule.follow_settings(), dry_run=dry_run)
        return Answer(change.report(changes, dry_run=dry_run), changes=changes)
    if reload or not (chosen := known.get(name or "")):
        raise WrongUsage(f"give --reload, or one of the jobs: {', '.join(known)}")
    if pause is not None:
        if not dry_run:
            (PAUSED.add if pause else PAUSED.remove)(chosen.name)
        return Answer(f"OK {name} {'would be' if dry_run else 'is'} {'un' * (not pause)}paused")
    if chosen.name in PAUSED.all():
        return Answer(f"OK {name} is paused, and did not run", name=name)
    if not dry_run:
        jobs.run(chosen)
    return Answer(f"OK {'would run' if dry_run else 'ran'} {' '.join(chosen.command)}", name=name)
