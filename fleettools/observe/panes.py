"""Which tmux pane a session's own process runs in, on whichever server."""

from __future__ import annotations

import os
from contextlib import suppress

from fleettools.core import process, tmux
from fleettools.core.tmux import Pane
from fleettools.core.verdict import CouldNotLook
from fleettools.observe.roster import Session


class Finder:
    """Finds panes. Keep one for a single look: it asks each server at most once."""

    def __init__(self) -> None:
        self._servers: dict[str | None, _Server | CouldNotLook] = {}

    def find(self, session: Session) -> Pane | None:
        """The pane whose terminal is the session's. A viewer's pane has another terminal."""
        if session.kind != "interactive":
            return None
        variable = process.variable(session.process.pid, "TMUX")
        socket = tmux.socket_in(variable) or (session.record and session.record.tmux_socket) or None
        if not socket and not session.process.terminal:
            return None
        server = self._server(socket)
        if not isinstance(server, CouldNotLook):
            found = server.by_pid.get(session.process.pid)
            return found or server.by_terminal.get(session.process.terminal)
        if isinstance(server, tmux.NoServer):
            # A server that runs on after its socket was deleted still has the pane.
            if not ((pid := tmux.server_in(variable)) and process.find(pid)):
                return None
        elif not socket:
            return None  # nothing suggests that this session is in tmux at all
        raise server

    def _server(self, socket: str | None) -> _Server | CouldNotLook:
        if socket not in self._servers:
            try:
                self._servers[socket] = _Server(tmux.panes(socket))
            except CouldNotLook as error:
                self._servers[socket] = error
        return self._servers[socket]


class _Server:
    def __init__(self, panes: list[Pane]) -> None:
        # Grouped sessions and linked windows list a pane once each. The one in use comes last.
        panes = sorted(
            panes, key=lambda p: (p.clients > 0, p.clients > 0 and p.current, p.input_at)
        )
        self.by_pid = {pane.pid: pane for pane in panes if not pane.dead}
        self.by_terminal: dict[int, Pane] = {}
        for pane in self.by_pid.values():
            with suppress(OSError):
                self.by_terminal[os.stat(pane.tty).st_rdev] = pane


def find(session: Session) -> Pane | None:
    return Finder().find(session)
