"""This fleet's processes that `fleet down` has no record of: jobs under way, and typed commands."""

from __future__ import annotations

import os
import signal
from contextlib import suppress
from itertools import dropwhile

from fleettools.cli import TOOLS
from fleettools.core import clock, paths, process, words
from fleettools.core.process import Process
from fleettools.core.verdict import CouldNotLook
from fleettools.records.watcher import DAEMON
from fleettools.schedules import jobs

PATIENCE = 60.0
"""Seconds for which a job may finish: it could be between a session's exit and its resume."""


def find() -> tuple[dict[Process, str], dict[Process, str]]:
    """Those that run unasked, and those that somebody typed, each with its command."""
    scheduled = [
        line for job in jobs.every_job() for line in (job.command, ["fleet", *job.wrapped[1:]])
    ]
    me, watcher = process.me(), DAEMON.running()
    spared = {me.pid, watcher and watcher.pid, *(each.pid for each in process.ancestors(me))}
    unasked: dict[Process, str] = {}
    typed: dict[Process, str] = {}
    for each in process.everything():
        if each.pid not in spared and (line := _our_command(each)):
            automatic = line[0].startswith("fleettools.") or (
                line in scheduled and not each.terminal
            )
            # The rest of a typed command can be a message.
            (unasked if automatic else typed)[each] = " ".join(line[: 1 + (line[0] == "fleet")])
    return unasked, typed


def _our_command(each: Process) -> list[str]:
    with suppress(CouldNotLook, ValueError):
        program, *rest = process.arguments(each.pid)
        first, *others = dropwhile(lambda word: word.startswith("-"), rest)
        name = os.path.basename(first)
        is_python = os.path.basename(program).lower().startswith("python")
        is_ours = is_python and (name in TOOLS or first.startswith("fleettools."))
        if is_ours and paths.is_home_of(process.variables(each.pid)):
            return [name, *others]
    return []


def end() -> list[str]:
    """Let what runs unasked finish, and interrupt what does not. Returns what was done."""
    if not (found := find()[0]):
        return []
    names = words.some(list(found.values()))
    if not all(find()[0] for _ in clock.ticks(PATIENCE, every=0.2)):
        return [f"wait for {names} to finish"]
    left = [each.identity for family in process.families(find()[0]).values() for each in family]
    process.end(left, asking_with=signal.SIGINT, patience=10)
    return [f"interrupt {names}"]
