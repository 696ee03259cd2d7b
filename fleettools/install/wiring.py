"""All that must be in place. `fleet up` and `loop-doctor` both work from this one plan."""

from __future__ import annotations

import re

from fleettools.act import environment
from fleettools.core import programs
from fleettools.core.verdict import CouldNotLook, Refused
from fleettools.install import change, hooks, links, schedule, skills, stragglers, watching
from fleettools.install.change import Change
from fleettools.install.manifest import Manifest

OLDEST = "2.1.150"


def _insist_on_version() -> None:
    """Much older ones keep no status in the roster, or reject settings that have our hooks."""
    try:
        found = environment.claude_version()
    except CouldNotLook:
        return  # `missing` reports it
    ours, theirs = ([*map(int, re.findall(r"\d+", each))] for each in (OLDEST, found))
    if theirs < ours:
        raise Refused(f"Claude Code is {found}, and {OLDEST} or later is needed; run claude update")


def repair(*, dry_run: bool, status_line: bool = False) -> list[str]:
    _insist_on_version()

    def plan(added: Manifest) -> list[Change]:
        wired = hooks.wire(added, with_status_line=status_line)
        return [*wired, *links.link(added), *schedule.load(), *watching.start()]

    changes = change.carry_out(plan, dry_run=dry_run)
    try:  # by themselves, since a folder of skills may be on a disk that is not mounted
        return changes + change.carry_out(skills.link, dry_run=dry_run)
    except CouldNotLook as error:
        error.notes += [change.report(changes, dry_run=dry_run)] if changes else []
        raise


def remove(*, dry_run: bool) -> list[str]:
    def plan(added: Manifest) -> list[Change]:
        stopped = [*hooks.unwire(added), *schedule.unload(), *watching.stop_polling()]
        return [*stopped, *skills.unlink(added), *links.unlink(added)]

    changes = change.carry_out(plan, dry_run=dry_run)
    changes += [] if dry_run else stragglers.end()
    # The watcher is last, because a job that is under way can start it.
    return changes + change.carry_out(lambda _: watching.stop(), dry_run=dry_run)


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
