"""The record of the session whose hook is running, read with the standard library alone."""

from __future__ import annotations

import os

from fleettools.core import paths, plain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def record() -> dict[str, Any] | None:
    path = paths.jobs("sessions", "live", f"{os.environ.get('CLAUDE_PID')}.json")
    return plain.load(path, "thread", "sids", "last_stop")
