"""What Claude Code last passed to each session's status line. Writing imports nothing heavy."""

import json
import time

from fleettools.core import files, paths

KEEP = 7 * 86400


def path(sid: str) -> str:
    return paths.jobs("statusline", f"{sid}.json")


def save(sid: str, payload: object) -> None:
    record = {"format": 1, "at": time.time(), "payload": payload}
    files.replace(path(sid), json.dumps(record).encode(), durable=False)


def prune() -> None:
    files.prune(paths.jobs("statusline"), KEEP)
