"""Who is running this command: a session, a person at a terminal, or a script."""

from __future__ import annotations

import os

from fleettools.core import process
from fleettools.core.verdict import CouldNotLook, Refused
from fleettools.core.words import one_line
from fleettools.observe import agents, roster
from fleettools.observe.roster import Session


def session() -> Session | None:
    """The nearest session among the caller's ancestors."""
    me = process.me()
    ancestors = [ancestor.pid for ancestor in process.ancestors(me)]
    variable = os.environ.get("CLAUDE_PID", "")
    claimed = [int(variable)] if variable.isdecimal() else []
    # A detached child has lost its ancestry but not its variables. With a terminal the variables
    # prove nothing: a tmux server started inside a session hands them to every pane.
    for pid in ancestors if me.terminal else ancestors + claimed:
        if found := roster.of_process(pid):
            if found.problem:
                raise CouldNotLook(found.problem)
            return found
        if pid in claimed and pid in ancestors:
            raise CouldNotLook(f"process {pid} is Claude Code, but is not in its roster")
    return None


def is_person() -> bool:
    return (os.isatty(0) or os.isatty(2)) and session() is None


def is_for_a_session() -> bool:
    """In one, left behind by one, or in a check, wake or queue that one could have set up."""
    from fleettools.core.leash import UNATTENDED

    is_marked = any(name in os.environ for name in ("CLAUDECODE", agents.INSIDE, UNATTENDED))
    return session() is not None or (is_marked and not process.me().terminal)


def insist_on_no_session(what: str) -> None:
    """For what is a person's to decide. Their own script will do."""
    if is_for_a_session():
        raise Refused(f"{what} is for a person to run, and not from inside a session or a job")


def described(own: Session | None) -> str:
    """Who a message is from."""
    return (
        one_line(f"session {own.sid}, {own.name}")
        if own
        else one_line(os.environ.get("FLEET_CALLER", "a shell on this machine"))
    )
