"""The watcher's signs of life."""

from __future__ import annotations

import os
import time
from contextlib import suppress

from fleettools.core import clock, files, paths, process, words
from fleettools.core.daemon import Daemon

DAEMON = Daemon("nudge", "fleettools.nudge.watcher")
BEAT_EVERY = 5.0
WEDGED_AFTER = 30.0


def beat() -> None:
    files.touch(paths.jobs("nudge", "heartbeat"))


def trouble() -> str | None:
    """None when it runs and its loop turns."""
    if not (running := (known := DAEMON.running()) and process.find(known.pid)):
        return "is not running"
    if running.suspended:
        return "is wedged: its process is stopped"
    now, last = time.time(), running.started_at
    with suppress(OSError):
        last = max(last, os.path.getmtime(paths.jobs("nudge", "heartbeat")))
    if now - last > WEDGED_AFTER and now - clock.awake_since(now) > WEDGED_AFTER:
        return f"is wedged: its last heartbeat was {words.duration(now - last)} ago"
    return None
