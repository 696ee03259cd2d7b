"""`fleet freeze` and `fleet thaw`."""

from __future__ import annotations

import click

from fleettools.core import freeze as switch
from fleettools.core import given
from fleettools.core.command import command, dry_run
from fleettools.core.log import log
from fleettools.core.verdict import Answer
from fleettools.observe import caller


@command(example='fleet freeze "moving to the new laptop"')
@click.argument("reason", nargs=-1)
@dry_run
def freeze(reason: tuple[str, ...], dry_run: bool) -> Answer:
    """Stop every automatic action, until fleet thaw.

    Sessions go on working, measurements and alerts go on, and what you type still works.
    """
    why = given.text(" ".join(reason) or "no reason was given", "the reason", 1000)
    if frozen := switch.notice():
        return Answer(f"OK the fleet was already {frozen}", frozen=True)
    if dry_run:
        return Answer("OK would freeze the fleet", frozen=False)
    switch.begin(why)
    log("freeze", f"frozen: {why}")
    return Answer(f"OK the fleet is {switch.notice()}", frozen=True)


@command(example="fleet thaw")
@dry_run
def thaw(dry_run: bool) -> Answer:
    """Let automatic actions run again."""
    if not switch.notice():
        return Answer("OK the fleet was not frozen", frozen=False)
    if dry_run:
        return Answer("OK would thaw the fleet", frozen=True)
    caller.insist_on_no_session("fleet thaw")
    switch.end()
    log("freeze", "thawed")
    return Answer("OK thawed", frozen=False)
