"""Moving one session: by retargeting its link, or by an exit and a resume in its own pane."""

from __future__ import annotations

import os
import time
from contextlib import ExitStack, suppress

import msgspec

from fleettools.act import admit, leave, resume, track
from fleettools.ccswitch import journal, pool, sharing, state_file
from fleettools.core import files, process, tmux
from fleettools.core.tmux import Pane
from fleettools.core.verdict import CouldNotLook, Failure, Refused
from fleettools.observe import panes, transcript
from fleettools.observe.binding import Binding, Way
from fleettools.observe.roster import Session
from fleettools.records import accounts
from fleettools.records.session import Departure


def way(bound: Binding, target: str) -> Way:
    return Way.RESTART if bound.way is Way.LIVE and not pool.takes_a_link(target) else bound.way


def retarget(session: Session, bound: Binding, target: str) -> list[str]:
    """Its next request carries the other token. No credential is written. Returns any notes."""
    assert bound.link
    source = bound.account
    sharing.prepare(target)
    with ExitStack() as locks:
        if source and accounts.kind(source) == accounts.LOGIN:
            # A token that is being refreshed would be saved through the link, to the wrong account.
            locks.enter_context(files.folder_lock(accounts.folder(source, ".oauth_refresh.lock")))
        if source:
            _make_mtimes_differ(source, target)
        accounts.point(bound.link, target)
    if session.sid:
        journal.note_stay(session.sid, target)
    return state_file.left_behind(source, target, session.cwd) if source else []


def _make_mtimes_differ(source: str, target: str) -> None:
    """Claude Code reads a credentials file again only when its mtime is another."""
    old, new = (accounts.folder(name, accounts.CREDENTIALS) for name in (source, target))
    with suppress(FileNotFoundError), files.trying("read", new):
        if abs((modified := os.path.getmtime(old)) - os.path.getmtime(new)) < 0.002:
            os.utime(old if target == accounts.DEFAULT else new, (time.time(), modified - 1))


def check_restart(
    session: Session, *, take_shell: bool = False, stop_subagents: bool = False
) -> Pane:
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
    session: Session, target: str, *, take_shell: bool = False, stop_subagents: bool = False
) -> int:
    """Returns the new pid. A pane with a shell in it is taken over only with `take_shell`."""
    pane = check_restart(session, take_shell=take_shell, stop_subagents=stop_subagents)
    own_pane = pane.pid == session.process.pid
    inherited, record = process.environment(session.process.pid), track.record_of(session)
    if target == accounts.DEFAULT and (token := os.environ.get(accounts.OAUTH_VARIABLE)):
        inherited.setdefault(accounts.OAUTH_VARIABLE, token)
    if own_pane:
        tmux.keep_when_dead(pane, True)
    try:
        leave.leave(session, Departure.MOVED, stop_subagents=stop_subagents)
    except Failure:
        with suppress(CouldNotLook):
            if own_pane:
                tmux.keep_when_dead(pane, False)
        raise
    plan = msgspec.structs.replace(
        resume.plan(record.sid, over_cap=True),  # it takes the slot that it has just left
        account=target,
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
