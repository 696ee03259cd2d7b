"""A session's inbox socket. It acknowledges nothing, and silently drops what comes too fast."""

from __future__ import annotations

import json
import socket
import time
from contextlib import suppress

from fleettools.act import gate
from fleettools.core import paths, store
from fleettools.core.verdict import CouldNotLook, Refused
from fleettools.observe.roster import Session

TIMEOUT = 15.0
# Claude Code takes 30 messages at once, and then one every two seconds.
BURST = 25
SPACING = 2.2


class _Pace(store.Record):
    clear_at: float = 0
    """When the allowance will be whole again."""


def await_turn(session: Session) -> None:
    """Call while alone with the session, before each message."""
    path = paths.jobs("msg", "pace", f"{session.process.pid % gate.LOCKS}.json")
    now, pace = time.time(), _Pace()
    with suppress(CouldNotLook):
        pace = store.load(path, _Pace) or pace
    owed = min(max(pace.clear_at - now, 0), BURST * SPACING) + SPACING
    time.sleep(max(0, owed - BURST * SPACING))
    store.save(path, _Pace(now + owed))


def post(session: Session, path: str, content: str) -> None:
    line = json.dumps({"type": "user", "message": {"role": "user", "content": content}})
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(TIMEOUT)
        try:
            connection.connect(path)
        except OSError as error:
            raise Refused(f"the inbox of {session.name}, {path}, is closed: {error}") from error
        with suppress(OSError):  # only the transcript can say how much got through
            connection.sendall(line.encode() + b"\n")


def has_caught_up(path: str) -> bool:
    """Whether it has read all that was written so far: it hangs up on a caller with no words."""
    with socket.socket(socket.AF_UNIX) as connection, suppress(OSError):
        connection.settimeout(5)
        connection.connect(path)
        connection.shutdown(socket.SHUT_WR)
        connection.recv(1)
        return True
    return False
