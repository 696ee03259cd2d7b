"""`fleet down`."""

from __future__ import annotations

from fleettools.core.command import command, dry_run
from fleettools.core.verdict import Answer, CouldNotLook
from fleettools.install import change, remains, wiring


@command(example="fleet down -n")
@dry_run
def down(dry_run: bool) -> Answer:
    """Remove what `fleet up` added, stop what runs unasked, and list what stays.

    No session ends. Your settings, tasks and the records needed to resume stay.
    """
    changes, problems = wiring.remove(dry_run=dry_run), []
    left: list[str] = []
    try:
        left.extend(remains.listing())
    except CouldNotLook as error:
        problems.append(f"at all that stays: {error}")
    text = "\n  ".join([f"{change.report(changes, dry_run=dry_run)}\nThis stays:", *left])
    return Answer.seen(text, problems, changes=changes, left=left)
