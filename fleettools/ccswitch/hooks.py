"""At turn boundaries, a sweep is started if one may be needed. The hook itself never waits."""

from __future__ import annotations

import os

from fleettools.core import paths

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from fleettools.records.meter import Meter

EVERY = 5.0


def has_work(payload: dict[str, Any]) -> bool:
    wanted = payload["hook_event_name"] in ("SessionStart", "Stop", "StopFailure")
    if not wanted or not os.path.isdir(paths.home("ccswitch", "accounts")):
        return False
    if payload["hook_event_name"] == "Stop":
        return os.path.exists(paths.jobs("ccswitch", "due"))
    # A server's error is no reason to move.
    return payload.get("error", "rate_limit") in ("rate_limit", "authentication_failed")


def handle(payload: dict[str, Any]) -> None:
    pid = os.environ.get("CLAUDE_PID", "")
    if not pid.isdecimal() or os.environ.get("FLEET_HELPER"):
        return
    if payload["hook_event_name"] == "SessionStart":
        from fleettools.ccswitch import journal
        from fleettools.core import process
        from fleettools.observe import binding

        if running := process.find(int(pid)):
            journal.note_stay(payload["session_id"], binding.of(running).account)
        return
    import time

    from fleettools.records.markers import TURNS_ENDED

    TURNS_ENDED.add(f"{pid}-{time.time()}" if "error" in payload else pid)
    kick()


def is_past_the_line(known: Meter) -> bool:
    from fleettools.core import settings

    line = settings.load(settings.Ccswitch).switch_at
    return any(window.used >= line for window in known.windows.values())


def kick(unless_within: float = 0) -> None:
    """Start a sweep in the background, unless one is already waiting to begin."""
    import sys
    import time

    from fleettools.act import environment
    from fleettools.core import files, programs

    stamp = paths.jobs("ccswitch", "kicked")
    if os.path.exists(stamp) and 0 <= time.time() - os.path.getmtime(stamp) < unless_within:
        return
    if (place_in_line := files.try_lock(paths.jobs("ccswitch", "next.lock"))) is None:
        return
    files.touch(stamp)
    sweep = [sys.executable, "-I", "-m", "fleettools.ccswitch.sweep", str(place_in_line)]
    programs.detach(sweep, environment.for_a_child(), place_in_line)
    os.close(place_in_line)
