"""`session-resume`."""

from __future__ import annotations

import click

from fleettools.act import launch, resume
from fleettools.core.command import command, dry_run, progress
from fleettools.core.verdict import Answer
from fleettools.observe import arguments


@command(example="session-resume fix-login")
@arguments.uuid(ended=True)
@click.option(
    "--cwd",
    type=click.Path(exists=True, file_okay=False, resolve_path=True),
    help="Resume here instead of in its own directory.",
)
@click.option("--over-cap", is_flag=True, help="Start even if the cap is full.")
@dry_run
def session_resume(target: str, cwd: str | None, over_cap: bool, dry_run: bool) -> Answer:
    """Bring a conversation back, with its directory and flags.

    It passes through the cap, and exits 75 when that is full.
    """
    plan = resume.plan(target, cwd=cwd, over_cap=over_cap)
    if dry_run:
        return launch.rehearse(plan)
    progress(f"Resuming {plan.name or plan.sid}")
    return resume.resume(plan).answer()
