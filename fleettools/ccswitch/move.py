"""Moving a running session by retargeting its link."""

from __future__ import annotations

import os
import time
from contextlib import ExitStack, suppress

from fleettools.ccswitch import journal, pool, sharing, state_file
from fleettools.core import files
from fleettools.observe.binding import Binding, Way
from fleettools.observe.roster import Session
from fleettools.records import accounts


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
        if session.sid:  # first: by this the status line knows to distrust its figures
            if not journal.stays(session.sid):
                journal.note_stay(session.sid, source, at=bound.since)
            journal.note_stay(session.sid, target)
        accounts.point(bound.link, target)
    return state_file.left_behind(source, target, session.cwd) if source else []


def _make_mtimes_differ(source: str, target: str) -> None:
    """Claude Code reads a credentials file again only when its mtime is another."""
    old, new = (accounts.folder(name, accounts.CREDENTIALS) for name in (source, target))
    with suppress(FileNotFoundError), files.trying("read", new):
        if abs((modified := os.path.getmtime(old)) - os.path.getmtime(new)) < 0.002:
            os.utime(old if target == accounts.DEFAULT else new, (time.time(), modified - 1))
