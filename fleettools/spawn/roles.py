"""`start-architect` and `spawn-pair`."""

from __future__ import annotations

from typing import Any

import click

from fleettools.act.launch import Launched
from fleettools.core import git
from fleettools.core.command import command
from fleettools.core.verdict import Answer, Refused
from fleettools.observe import agents, inbound
from fleettools.records import write_guard
from fleettools.records.markers import PINNED
from fleettools.spawn import starting
from fleettools.spawn.starting import Request, Start

ARCHITECT = "architect"
_NO_GOAL = "Answer with one line, then wait for a message."


@command(example='start-architect --goal "Plan the move to the new billing API"')
@starting.options
def start_architect(**options: Any) -> Answer:
    """Start the one long-lived planning session, to which its project is read-only.

    Its task is `architect`, and it is pinned.
    """
    request = Request(**options)
    if not (agent := agents.named(request.agent)).is_wired:
        raise Refused(f"the architect's write-guard is a hook, which {agent.title} does not run")
    inbound.insist_on_hook(
        "PreToolUse", "the architect's write-guard", request.cwd, request.claude_args
    )
    project = git.top(request.cwd) or request.cwd

    def guard(launched: Launched) -> None:
        write_guard.protect(launched.record.thread, project)
        PINNED.add(launched.record.thread)

    role = "You are the architect: see the skill fleet-architect. The project is read-only to you."
    start = Start(
        slug=ARCHITECT,
        goal=request.goal,
        role=role,
        accept=request.accept,
        drive=request.drive,
        notify=request.notify,
        on_start=guard,
    )
    return starting.start_all([start], request)[0]


@command(example='spawn-pair fix-login --goal "Fix the login redirect"')
@click.argument("slug")
@starting.base_option
@starting.options
def spawn_pair(slug: str, base: str | None, **options: Any) -> Answer:
    """Start a worker and its reviewer, each in a worktree: both, or with exit 75 neither.

    Their tasks are SLUG and SLUG-review. --accept, --drive and --notify are for the worker.
    """
    request = Request(**options)
    worker = Start(
        slug=slug,
        goal=request.goal or _NO_GOAL,
        in_worktree=True,
        base=base,
        accept=request.accept,
        drive=request.drive,
        notify=request.notify,
    )
    brief = f"The worker's goal:\n{request.goal}\n\n" if request.goal else ""
    reviewer = Start(slug=f"{slug}-review", goal=f"{brief}{_NO_GOAL}", in_worktree=True, base=base)
    worker.role = (
        f"You are the worker: see the skill fleet-worker. Your reviewer is {reviewer.sid}."
        " Once it has approved all of it, end with a line that says DONE."
    )
    reviewer.role = (
        f"You are the reviewer: see the skill fleet-reviewer. Your worker is {worker.sid},"
        f" on the branch fleet/{slug}."
    )
    second, first = starting.start_all([reviewer, worker], request)
    notes = dict.fromkeys(first.notes + second.notes)
    return Answer(
        f"{first.text}\n{second.text}", notes=notes, worker=first.data, reviewer=second.data
    )
