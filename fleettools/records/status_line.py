"""What Claude Code last passed to each session's status line. Writing imports nothing heavy."""

from __future__ import annotations

import json
import time
from contextlib import suppress

from fleettools.core import files, paths, plain
from fleettools.core.verdict import CouldNotLook

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

KEEP = 7 * 86400


def path(sid: str) -> str:
    return paths.jobs("statusline", f"{sid}.json")


def load(sid: str) -> dict[str, Any]:
    """Empty if there is none that can be read."""
    with suppress(CouldNotLook):
        return plain.load(path(sid)) or {}
    return {}


def save(sid: str, payload: object) -> None:
    record = {"format": plain.FORMAT, "at": time.time(), "payload": payload}
    files.replace(path(sid), json.dumps(record).encode(), durable=False)


def prune() -> None:
    files.prune(paths.jobs("statusline"), KEEP)
