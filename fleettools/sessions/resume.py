"""`session-resume`."""

from __future__ import annotations

import click

from fleettools.act import elsewhere, launch, resume
from fleettools.core import given
from fleettools.core.command import command, dry_run, progress
from fleettools.core.verdict import Answer
from fleettools.observe import arguments


@command(example="session-resume fix-login")
@arguments.uuid(ended=True)
@click.option("--cwd", metavar="DIRECTORY", help="Resume here instead of in its own directory.")
@click.option("--over-cap", is_flag=True, help="Start even if the cap is full.")
@elsewhere.host_option
@dry_run
def session_resume(
    target: str, cwd: str | None, over_cap: bool, host: str | None, dry_run: bool
) -> Answer:
    """Bring a conversation back, with its directory and flags.

    It passes through the cap, and exits 75 when that is full.
    """
    if elsewhere.is_meant(host):
        elsewhere.hand_over(host)
    plan = resume.plan(target, cwd=cwd and given.folder(cwd), over_cap=over_cap)
    if dry_run:
        return launch.rehearse(plan)
    progress(f"Resuming {plan.name or plan.sid}")
    return resume.resume(plan).answer()
