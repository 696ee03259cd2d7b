"""`fleet task publish`: the one way in which a task's results become published."""

from __future__ import annotations

from typing import Any

import click

from fleettools.core.command import command, dry_run
from fleettools.core.verdict import Answer, Failure, Refused
from fleettools.observe import artifacts
from fleettools.records.terms import Phase
from fleettools.tasks import parent, phases, territory
from fleettools.tasks.access import editing, slug_argument


@command(example="fleet task publish fix-login")
@slug_argument
@click.option(
    "--result-paths", multiple=True, metavar="PATH", help="Once for each; by default, all."
)
@dry_run
def publish(slug: str, result_paths: tuple[str, ...], dry_run: bool) -> Answer:
    """Hash a task's results, record them, and wake its parent.

    They must be the very ones that were registered, each a regular file newer than the dispatch.
    Otherwise nothing changes.
    """
    with editing(slug, dry_run=dry_run) as edit:
        task, contract = edit.task, edit.contract
        edit.insist_it_is_open()
        edit.insist_on_its_worker("publishing")
        if not task.dispatched_at:
            raise Refused(f"{slug} has not been dispatched; see fleet task transition")
        if result_paths and {*map(territory.resolved, result_paths)} != {*contract.results}:
            raise Refused(
                f"the results of {slug} are exactly: {', '.join(contract.results) or 'none'}"
            )
        found = [artifacts.read(path, task.dispatched_at) for path in contract.results]
        if found != contract.published or contract.phase.under_way:
            contract.published, contract.announced = found, False
            contract.reach(Phase.PUBLISHED)
            contract.reached.pop(Phase.VERIFIED, None)
            edit.commit(" ".join(["published", *(f"{a.path} {a.sha256}" for a in found)]))
        notes = []
        try:
            notes += [] if dry_run or contract.announced else parent.announce(task)
        except Failure as failure:
            notes.append(f"Its parent has not been told yet: {failure}")
    row = phases.row(task, [slug])
    facts: dict[str, Any] = {
        "slug": slug,
        "phase": row.phase,
        "approved": row.approved,
        "published": found,
    }
    return Answer(edit.said(row.standing), notes=notes, **facts)
