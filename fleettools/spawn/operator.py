"""`start-operator`: one session for one task."""

from __future__ import annotations

import os
from typing import Any

import click

from fleettools.act import elsewhere
from fleettools.core import given, words
from fleettools.core.command import command
from fleettools.core.verdict import Answer, WrongUsage
from fleettools.spawn import starting
from fleettools.spawn.starting import Request, Start


@command(example='start-operator fix-login --goal "Fix the login redirect" -- --model opus')
@click.argument("slug")
@click.option("--worktree", is_flag=True, help="Give it a git worktree and a branch of its own.")
@starting.base_option
@click.option(
    "--host", metavar="NAME", help="One of hosts.ssh, or auto for the one with most room."
)
@starting.options
def start_operator(
    slug: str, worktree: bool, base: str | None, host: str | None, **options: Any
) -> Answer:
    """Start a session for a task, in tmux and under the cap.

    It returns once the session has taken its goal. It exits 75 when the cap is full, and 1 when
    the slug's session is alive or the new one needs a person.
    """
    if base is not None and not worktree:
        raise WrongUsage("--base is for --worktree")
    if host == elsewhere.AUTO and (options["wait"] or options["over_cap"]):
        raise WrongUsage("--wait and --over-cap are for one host; name it")
    if elsewhere.is_meant(host := elsewhere.roomiest() if host == elsewhere.AUTO else host):
        goal = given.prompt(options["goal"], options["goal_file"], "the goal") or ""
        # A folder under your home is taken to be the same one under your home there.
        cwd = (
            options["cwd"]
            if options["cwd"].startswith("~")
            else words.short_path(os.path.abspath(options["cwd"]))
        )
        elsewhere.hand_over(
            host, goal, goal=None, goal_file="-" if goal else None, cwd=cwd, unattended=True
        )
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
