"""`fleet down`."""

from __future__ import annotations

from fleettools.core.command import command, dry_run
from fleettools.core.verdict import Answer
from fleettools.install import change, wiring


@command(example="fleet down -n")
@dry_run
def down(dry_run: bool) -> Answer:
    """Remove what `fleet up` added. No session ends.

    Your settings, tasks and the records needed to resume stay.
    """
    changes = wiring.remove(dry_run=dry_run)
    return Answer(change.report(changes, dry_run=dry_run), changes=changes)
