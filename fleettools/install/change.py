"""One step of `fleet up` or `fleet down`. A plan is a list of them, so `-n` says what would run."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from fleettools.install import manifest
from fleettools.install.manifest import Manifest


class Change(NamedTuple):
    what: str
    """In the imperative: `link msg into ~/.local/bin`."""
    apply: Callable[[], None]


def carry_out(plan: Callable[[Manifest], list[Change]], *, dry_run: bool) -> list[str]:
    """Make the planned changes, which note themselves in the manifest. Returns what they are."""
    if dry_run:
        return [change.what for change in plan(manifest.load())]
    with manifest.locked():
        added = manifest.load()
        changes = plan(added)
        try:
            for change in changes:
                change.apply()
        finally:
            manifest.save(added)
    return [change.what for change in changes]


def report(changes: list[str], *, dry_run: bool) -> str:
    if not changes:
        return "OK nothing to change"
    heading = "OK would make these changes:" if dry_run else "OK made these changes:"
    return "\n".join([heading, *(f"  {what}" for what in changes)])
