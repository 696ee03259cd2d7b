"""Running a person's shell line so that nothing of it outlives whoever waits for it."""

from __future__ import annotations

import os
import signal
import subprocess
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import IO

from fleettools.core import clock, process

UNATTENDED = "FLEET_UNATTENDED"
"""Set for every such line. A session can have one run, so it never speaks for a person."""
CANNOT_RUN = (126, 127)
# When its input closes, as it does if we die, it ends its whole session, or at least its group.
_LEASH = (
    "exec 3<&0; { read _ <&3; pkill -KILL -s 0 2>/dev/null; kill -KILL 0; } &"
    ' /bin/sh -c "$1" </dev/null 3<&-'
)


def run(
    line: str,
    cwd: str,
    env: Mapping[str, str],
    timeout: float,
    *,
    output: IO[bytes] | int = subprocess.DEVNULL,
    wanted: Callable[[], bool] = lambda: True,
) -> int | None:
    """Its exit code; None if it was ended, at its time limit or because it is no longer wanted."""
    try:
        child = subprocess.Popen(
            ["/bin/sh", "-c", _LEASH, "fleet", line],
            cwd=cwd,
            env={**env, UNATTENDED: "1"},
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return CANNOT_RUN[0]
    with child:
        for spent in clock.ticks(timeout, every=0):
            with suppress(subprocess.TimeoutExpired):
                return child.wait(min(1, max(0, timeout - spent)))
            if not wanted():
                break
        for each in process.everything():  # such as `timeout`, which makes a group of its own
            with suppress(OSError):
                if os.getsid(each.pid) == child.pid:
                    each.identity.signal(signal.SIGKILL)
    return None
