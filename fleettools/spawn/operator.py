"""`start-operator`: one session for one task."""

from __future__ import annotations

from typing import Any

import click

from fleettools.core.command import command
from fleettools.core.verdict import Answer, WrongUsage
from fleettools.spawn import starting
from fleettools.spawn.starting import Request, Start


@command(example='start-operator fix-login --goal "Fix the login redirect" -- --model opus')
@click.argument("slug")
@click.option("--worktree", is_flag=True, help="Give it a git worktree and a branch of its own.")
@starting.base_option
@starting.options
def start_operator(slug: str, worktree: bool, base: str | None, **options: Any) -> Answer:
    """Start a session for a task, in tmux and under the cap.

    It returns once the session has taken its goal. It exits 75 when the cap is full, and 1 when
    the slug's session is alive or the new one needs a person.
    """
    if base is not None and not worktree:
        raise WrongUsage("--base is for --worktree")
    request = Request(**options)
    start = Start(
        slug=slug,
        goal=request.goal,
        in_worktree=worktree,
        base=base,
        accept=request.accept,
        drive=request.drive,
        notify=request.notify,
    )
    return starting.start_all([start], request)[0]
