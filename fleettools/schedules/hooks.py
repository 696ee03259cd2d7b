"""Nothing starts the built-in scheduler after a reboot, so the first session to start does."""

from __future__ import annotations

import os

from fleettools.core import paths

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def has_work(payload: dict[str, Any]) -> bool:
    starting = payload["hook_event_name"] == "SessionStart"
    return starting and os.path.exists(paths.jobs("scheduler", "process.json"))


def handle(payload: dict[str, Any]) -> None:
    from fleettools.records import schedule

    loaded = schedule.loaded()
    if loaded and loaded.manager == schedule.BUILT_IN and not schedule.DAEMON.running():
        from fleettools.schedules import built_in

        built_in.load(loaded)
