"""The hook that keeps each session's record true. Its top imports only what `has_work` needs."""

from __future__ import annotations

import os

from fleettools.core import paths
from fleettools.records import hooked

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def has_work(payload: dict[str, Any]) -> bool:
    pid = os.environ.get("CLAUDE_PID", "")
    # A program's `claude -p` calls come and go by the thousand, and none is resumed by us.
    if not pid.isdecimal() or os.environ.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk"):
        return False
    if payload["hook_event_name"] != "Stop":
        return payload["hook_event_name"] in ("SessionStart", "SessionEnd")
    record = hooked.record()
    return not record or bool(record["last_stop"] != _last_stop(payload))


def handle(payload: dict[str, Any]) -> None:
    from fleettools.act import track
    from fleettools.core import process
    from fleettools.observe import roster
    from fleettools.records import session as records

    if not (running := process.find(int(os.environ["CLAUDE_PID"]))):
        return
    session = roster.of_process(running.pid)
    if not session and os.path.exists(paths.home("sessions", f"{running.pid}.json")):
        return  # a spare worker, which holds no conversation yet
    session = session or roster.Session(running, None, None)
    event, reason = payload["hook_event_name"], payload.get("reason")
    record = track.note(
        session,
        payload["session_id"],
        cwd=payload["cwd"],
        cleared=payload.get("source") == "clear",
        scratch=payload.get("scratchpad_dir"),
        stop=records.LastStop(**_last_stop(payload)) if event == "Stop" else None,
    )
    if event == "SessionEnd" and reason not in ("clear", "resume"):
        track.departed(record, signalled=reason == "other")
    elif not record.place:
        track.locate(session)


def _last_stop(payload: dict[str, Any]) -> dict[str, Any]:
    return {
        "sid": payload["session_id"],
        "permission_mode": payload.get("permission_mode"),
        "context_window": (payload.get("context_window") or {}).get("context_window_size"),
        "background": [str(task.get("type")) for task in payload.get("background_tasks") or ()],
        "crons": [str(cron.get("schedule")) for cron in payload.get("session_crons") or ()],
    }
