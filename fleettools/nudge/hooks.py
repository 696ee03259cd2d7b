"""The gate at a Stop, and the watcher's revival at a start. The top imports next to nothing."""

from __future__ import annotations

import os

from fleettools.core import paths
from fleettools.records import hooked

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def has_work(payload: dict[str, Any]) -> bool:
    if payload["hook_event_name"] == "SessionStart":
        return os.path.isdir(paths.jobs("nudge"))
    if payload["hook_event_name"] != "Stop" or not os.path.isdir(paths.jobs("drive-gate", "armed")):
        return False
    if not (record := hooked.record()):
        return False
    marker = paths.jobs("drive-gate", "armed", f"{record['thread']}.json")
    return record["sids"][-1] == payload["session_id"] and os.path.lexists(marker)


def handle(payload: dict[str, Any]) -> dict[str, str] | None:
    if payload["hook_event_name"] == "SessionStart":
        from fleettools.records import watcher

        if not watcher.DAEMON.running():
            from fleettools.act import wakes
            from fleettools.records import post

            if post.any_owed():
                wakes.start_watcher()
        return None
    try:
        from fleettools.nudge import gate_hook
        from fleettools.records import session as records

        record = records.of_pid(int(os.environ["CLAUDE_PID"]))
        return gate_hook.at_stop(record, payload) if record else None
    except Exception as error:
        from fleettools.core.log import log

        said = f"drive-gate RELEASED on an error, and work may be STILL OPEN: {error}"
        log("drive-gate", f"{payload['session_id']}: {said}")
        return {"systemMessage": said}
