"""`fleet attach`: take this terminal to a session."""

from __future__ import annotations

import os
import shlex
from typing import NoReturn

import click

from fleettools.core import programs, tmux
from fleettools.core.command import command, dry_run, wants_json
from fleettools.core.verdict import Answer, CouldNotLook, Refused, WrongUsage
from fleettools.observe import address, arguments, panes, pulse, roster
from fleettools.observe.roster import Session


@command(example="fleet attach --next")
@arguments.uuid(required=False)
@click.option("--next", "next_", is_flag=True, help="Go to the next session that needs you.")
@dry_run
def attach(target: str | None, next_: bool, dry_run: bool) -> Answer:
    """Jump to a session, or to the next one that needs you."""
    if next_ == (target is not None):
        raise WrongUsage("give either a UUID or --next")
    session = _next_in_need() if target is None else address.live(target)
    if session.entry and session.entry.job_id:
        jump = ["claude", "attach", session.entry.job_id]
    elif pane := panes.find(session):
        jump = tmux.jump_command(pane)
    else:
        raise Refused(f"{session.name} is not in a tmux pane; its pid is {session.process.pid}")
    if dry_run:
        return Answer(shlex.join(jump), **session.facts(), command=jump)
    if tmux.SWITCH not in jump:
        _become(jump)
    programs.run(*jump, timeout=tmux.TIMEOUT)
    return Answer("", **session.facts(), command=jump)


def _become(jump: list[str]) -> NoReturn:
    if wants_json() or not os.isatty(0):
        raise Refused(f"attaching takes a terminal; in one, run: {shlex.join(jump)}", command=jump)
    # With $TMUX set, tmux refuses to attach, even to another server.
    programs.become(jump, {k: v for k, v in os.environ.items() if k != "TMUX"})


def _next_in_need() -> Session:
    """The one after the caller's own pane, so that a key bound to this walks through them all."""
    fleet, finder = roster.read(), panes.Finder()
    readings = pulse.by_need(map(pulse.Reader().read, fleet.sessions))
    needy = [r.session for r in readings if r.pulse.state.needs_a_person]
    if not needy:
        if unknown := [r.pulse.evidence for r in readings if r.pulse.state is pulse.State.UNKNOWN]:
            raise CouldNotLook(unknown[0])
        raise Refused("no session needs you")
    reachable = [s for s in needy if s.kind == "background" or finder.find(s)] or needy
    here = tmux.current_pane()
    for at, session in enumerate(reachable):
        if (pane := finder.find(session)) and (pane.socket, pane.id) == here:
            return reachable[(at + 1) % len(reachable)]
    return reachable[0]
