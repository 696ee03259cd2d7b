"""The one way out: a session leaves by its own exit path, never by a signal."""

from __future__ import annotations

import time
from collections.abc import Callable

from fleettools.act import environment, gate, keyboard, track
from fleettools.core import clock, programs, tmux
from fleettools.core.log import log
from fleettools.core.verdict import CouldNotLook, Refused
from fleettools.observe import roster, screen
from fleettools.observe.entry import Entry
from fleettools.observe.pulse import Reading, State
from fleettools.observe.roster import Session
from fleettools.records import session as records
from fleettools.records.session import Departure, Ending

EXIT_TIMEOUT = 30.0


def check(session: Session, *, stop_subagents: bool = False) -> Reading:
    """A fresh reading. Raises for whatever the session would lose by leaving now."""
    reading, entry = gate.at_rest(session, limit_dialog=True, subagents=stop_subagents)
    session = reading.session
    spared = ("a background subagent",) if stop_subagents else ()
    if background := [work for work in reading.pulse.background if work not in spared]:
        raise Refused(f"leaving would stop {' and '.join(background)}")
    if session.kind == "print":
        raise Refused(f"{session.name} is run by a program, which decides when it ends")
    if session.kind == "background":
        return reading
    if "/.claude/worktrees/" in session.cwd:
        raise Refused(
            f"/exit could delete the worktree {session.cwd}; to decide that yourself, run:"
            f" fleet attach {session.sid}"
        )
    if entry.status != "waiting":
        if not _was_cut_off(session):
            keyboard.clear_pane(session)
    elif not screen.read(keyboard.pane_of(session), session.agent).at_limit_dialog:
        raise Refused(f"{session.name} is in a dialog; see fleet attach {session.sid}")
    return reading


def leave(
    session: Session,
    reason: Departure = Departure.SESSION_EXIT,
    last_look: Callable[[Reading], None] | None = None,
    *,
    stop_subagents: bool = False,
) -> None:
    """Returns only when the process has gone. `last_look` can still raise, to keep it."""
    with gate.alone_with(session):
        reading = check(session, stop_subagents=stop_subagents)
        if last_look:
            last_look(reading)
        session, entry = reading.session, reading.session.entry
        assert entry
        record = track.note(session, entry.session_id)
        records.amend(record.process, leaving=Ending(reason, time.time()))
        try:
            _ask(reading, entry)
            for _ in clock.ticks(EXIT_TIMEOUT):
                if not record.process.alive():
                    records.end(record, reason)
                    log("session-exit", f"{record.sid} ({session.name}) {reason}")
                    return
                _back_out_if_asked(session)
        except Refused:  # after any other failure, `/exit` may be on its line, or on its way
            records.amend(record.process, leaving=None)
            raise
    raise CouldNotLook(f"{session.name} was asked to leave, and still runs {EXIT_TIMEOUT:g}s later")


def _was_cut_off(session: Session) -> bool:
    """An earlier try was killed between typing and Enter."""
    return bool(session.record and session.record.leaving) and keyboard.shows_just(
        session, session.agent.exit_command
    )


def _ask(reading: Reading, entry: Entry) -> None:
    if reading.session.kind == "background":
        job = entry.job_id or entry.session_id
        programs.run("claude", "stop", job, timeout=EXIT_TIMEOUT, env=environment.for_a_child())
        return
    if reading.pulse.state is State.WALLED:
        keyboard.close_limit_dialog(reading.session)
    typed = _was_cut_off(reading.session)
    keyboard.submit(
        reading.session,
        reading.session.agent.exit_command,
        already_typed=typed,
        busy=entry.status == "busy",
    )
    if entry.status == "busy":
        _stop_subagents(reading.session)


def _stop_subagents(session: Session) -> None:
    """Claude Code asks first, and its roster goes on saying busy meanwhile."""
    pane = keyboard.pane_of(session)
    for _ in clock.ticks(keyboard.ECHO_TIMEOUT):
        if not roster.again(session):
            return
        if screen.read(pane, session.agent).at_exit_dialog:
            tmux.press(pane, "Enter")
            return


def _back_out_if_asked(session: Session) -> None:
    """Claude Code knows of work that no hook told us about. Enter would stop it; Esc stays."""
    now = roster.again(session)
    asking = now and now.entry and now.entry.status == "waiting" and now.kind == "interactive"
    if asking and screen.read(keyboard.pane_of(session), session.agent).at_exit_dialog:
        keyboard.escape(session)
        raise Refused(f"{session.name} has background work, a cron or a worktree, so it stays")
