"""An exit and a resume in one step, with the same environment and where possible the same pane."""

from __future__ import annotations

import os
from contextlib import suppress

import msgspec

from fleettools.act import admit, leave, resume, track
from fleettools.core import process, tmux
from fleettools.core.tmux import Pane
from fleettools.core.verdict import CouldNotLook, Failure, Refused
from fleettools.observe import panes, transcript
from fleettools.observe.roster import Session
from fleettools.records import accounts
from fleettools.records.session import Departure


def check(session: Session, *, take_shell: bool = False, stop_subagents: bool = False) -> Pane:
    """Raises for whatever would be lost, and for whatever would keep it from coming back."""
    if session.kind != "interactive":
        raise Refused(f"a {session.kind} session cannot be restarted by these tools")
    leave.check(session, stop_subagents=stop_subagents)
    if not (session.sid and transcript.find(session.sid, session.cwd)):
        raise Refused("it has had no prompt yet, so it could not be resumed")
    if not os.path.isdir(session.cwd):
        raise Refused(f"its directory, {session.cwd}, has gone")
    if (room := admit.look()).danger:
        raise Refused(room.reason)
    if not (pane := panes.find(session)):
        raise Refused("it is not in a tmux pane")
    if take_shell and pane.pid != session.process.pid:
        _check_shell_is_bare(pane, session)
    return pane


def restart(
    session: Session,
    reason: Departure,
    account: str | None,
    *,
    take_shell: bool = False,
    stop_subagents: bool = False,
) -> int:
    """Returns the new pid. A pane with a shell in it is taken over only with `take_shell`."""
    pane = check(session, take_shell=take_shell, stop_subagents=stop_subagents)
    own_pane = pane.pid == session.process.pid
    inherited, record = process.environment(session.process.pid), track.record_of(session)
    if account == accounts.DEFAULT and (token := os.environ.get(accounts.OAUTH_VARIABLE)):
        inherited.setdefault(accounts.OAUTH_VARIABLE, token)
    if own_pane:
        tmux.keep_when_dead(pane, True)
    try:
        leave.leave(session, reason, stop_subagents=stop_subagents)
    except Failure:
        with suppress(CouldNotLook):
            if own_pane:
                tmux.keep_when_dead(pane, False)
        raise
    plan = msgspec.structs.replace(
        resume.plan(record.sid, over_cap=True),  # it takes the slot that it has just left
        account=account,
        inherited=inherited,
        pane=pane if own_pane or take_shell else None,
        socket=pane.socket,
        place=track.place_of(pane),
    )
    return resume.resume(plan).pane.pid


def _check_shell_is_bare(pane: Pane, session: Session) -> None:
    if not (shell := process.find(pane.pid)):
        raise CouldNotLook(f"the shell of pane {pane.id} has gone")
    if len(process.families([shell, session.process])[shell.pid]) > 1:
        raise Refused("its pane's shell runs something else too, which would be ended with it")
