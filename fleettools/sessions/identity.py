"""`session-id` and `find-pane`: which session this is, and where one runs."""

from __future__ import annotations

from fleettools.core.command import command
from fleettools.core.verdict import Answer, Refused
from fleettools.observe import address, arguments, caller, panes


@command(example='msg "$parent" "done; my UUID is $(session-id)"')
def session_id() -> Answer:
    """Print the UUID of the session you are in, or exit 1."""
    session = caller.session()
    if not (session and session.sid):
        raise Refused("this is not inside a session")
    return Answer(session.sid, **session.facts())


@command(example='tmux capture-pane -p -t "$(find-pane fix-login)"')
@arguments.uuid()
def find_pane(target: str) -> Answer:
    """Print the id of the tmux pane that a session runs in.

    Pane ids repeat across tmux servers: --json gives the server's socket too.
    """
    session = address.live(target)
    if not (pane := panes.find(session)):
        raise Refused(f"{session.name} ({session.kind}) is not in a tmux pane")
    return Answer(pane.id, **session.facts(), pane=pane.id, tmux_socket=pane.socket)
