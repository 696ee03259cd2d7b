"""`session-cap reap`: remove the tmux sessions of ours in which nothing runs any more."""

from __future__ import annotations

from fleettools.core import freeze, process, tmux, words
from fleettools.core.command import command, dry_run
from fleettools.core.log import log, logged
from fleettools.core.tmux import Pane
from fleettools.core.verdict import Answer, CouldNotLook
from fleettools.records import session as records


@command(example="session-cap reap -n")
@dry_run
def reap(dry_run: bool) -> Answer:
    """Remove tmux sessions that these tools started and whose panes are all dead."""
    with logged("session-cap", "REAP"):
        if not dry_run:
            freeze.check()
        everywhere, problems = _panes()
        removed = []
        for pane in dead_sessions(everywhere):
            try:
                if dry_run or tmux.kill_if_dead(pane):
                    removed.append(pane.session)
            except CouldNotLook as error:
                problems.append(str(error))
        if problems and not removed:
            raise CouldNotLook(problems[0], removed=removed)
    done = f"{'would remove' if dry_run else 'removed'} {words.count(len(removed), 'tmux session')}"
    text = words.one_line(f"OK {done}{': ' if removed else ''}{', '.join(removed)}")
    if not dry_run:
        log("session-cap", f"REAP {text}")
    return Answer.seen(text, problems, removed=removed)


def dead_sessions(panes: list[Pane]) -> list[Pane]:
    """One pane of each."""
    alive = {(pane.socket, pane.session_id) for pane in panes if not pane.dead}
    ours = {(pane.socket, pane.session_id): pane for pane in panes if pane.ours}
    return [pane for key, pane in ours.items() if key not in alive]


def _panes() -> tuple[list[Pane], list[str]]:
    """On the usual server, and on each one that we have started a session on."""
    known = [*records.live()[0], *records.ended(since=process.booted_at())[0]]
    found, problems = [], []
    for socket in {None, *(record.tmux_socket for record in known)}:
        try:
            found += tmux.panes(socket)
        except tmux.NoServer:
            pass
        except CouldNotLook as error:
            problems.append(str(error))
    return found, problems
