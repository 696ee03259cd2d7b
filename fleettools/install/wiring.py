"""All that must be in place. `fleet up` and `loop-doctor` both work from this one plan."""

from __future__ import annotations

from fleettools.core import programs
from fleettools.core.verdict import CouldNotLook
from fleettools.install import change, hooks, links, schedule, skills, watching
from fleettools.install.change import Change
from fleettools.install.manifest import Manifest


def repair(*, dry_run: bool, status_line: bool = False) -> list[str]:
    def plan(added: Manifest) -> list[Change]:
        wired = hooks.wire(added, with_status_line=status_line)
        return [
            *wired,
            *links.link(added),
            *skills.link(added),
            *schedule.load(),
            *watching.start(),
        ]

    return change.carry_out(plan, dry_run=dry_run)


def remove(*, dry_run: bool) -> list[str]:
    def plan(added: Manifest) -> list[Change]:
        stopped = [*hooks.unwire(added), *schedule.unload(), *watching.stop()]
        return [*stopped, *skills.unlink(added), *links.unlink(added)]

    return change.carry_out(plan, dry_run=dry_run)


def missing(*needed: str) -> list[str]:
    """What only the person can install."""
    found = []
    for program in needed:
        try:
            programs.find(program)
        except CouldNotLook as error:
            found.append(str(error))
    return found


def notes() -> list[str]:
    return hooks.notes() + links.notes() + skills.notes() + schedule.notes()
