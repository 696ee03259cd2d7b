"""The gate's Stop hook, at work. Any error lets the stop through, and says so."""

from __future__ import annotations

import os
import time
from typing import Any

from fleettools.core import files, freeze, paths, store, words
from fleettools.core.log import log
from fleettools.nudge import gate
from fleettools.nudge.gate import Marker, Ruling
from fleettools.observe import work
from fleettools.records import post, watcher
from fleettools.records import task as tasks
from fleettools.records.session import SessionRecord


def at_stop(record: SessionRecord, payload: dict[str, Any]) -> dict[str, str] | None:
    if not (marker := store.load(gate.marker_path(record.thread), Marker)):
        return None
    queued, now = marker.left(), time.time()
    excuse = _excuse(record, queued, payload) if queued else None
    ruling, progress = gate.rule(marker, gate.progress_of(marker), queued, excuse, now)
    # Saved before any block: a count that cannot be kept would never release.
    store.save(gate.progress_path(record.thread), progress)
    if ruling is Ruling.END or (ruling is Ruling.PASS and now - marker.armed_at >= gate.DEADLINE):
        files.remove(gate.marker_path(record.thread))
    if ruling is Ruling.PASS:
        return None
    left = marker.holding(queued)
    if ruling is Ruling.BLOCK:
        log("drive-gate", f"BLOCKED {record.sid}, {progress.blocks} of {gate.MOST_BLOCKS}: {left}")
        how = f"run fleet task check {marker.task}" if marker.task else "remove its file"
        advice = f"Deal with the next one, and {how}. If a person must decide, ask them."
        return {"decision": "block", "reason": f"drive-gate: {left}. {advice}"}
    until = "is disarmed" if ruling is Ruling.END else "stays armed"
    said = (
        f"drive-gate RELEASED with work STILL OPEN: {progress.released}. {left}. The gate {until}."
    )
    log("drive-gate", f"{record.sid}: {said}")
    if not watcher.DAEMON.running() and not freeze.notice():
        from fleettools.act import wakes

        wakes.start_watcher()
    return {"systemMessage": said}


def _excuse(record: SessionRecord, queued: list[str], payload: dict[str, Any]) -> str | None:
    """A block forces work. It must never force waiting."""
    if frozen := freeze.notice():
        return f"the fleet is {frozen}"
    if trouble := watcher.trouble():
        return f"the watcher {trouble}"
    if post.wake(record.thread, post.COMPACT):
        return "a compact is pending, and needs the turn to end"
    if payload.get("background_tasks"):
        return "it is waiting for background work"
    task = tasks.of_session(record)
    parked = task and task.state is tasks.TaskState.AWAITING_HUMAN
    if parked or words.question_in(payload.get("last_assistant_message") or ""):
        return "it is waiting for a person's answer"
    if os.path.isdir(paths.jobs("blocked")):
        from fleettools.records import block

        if any(each.is_waiting for each in block.of(record.task, record.thread)):
            return "it has raised a block"
    if work.all_for_busy_sessions(queued, record.sid):
        return "every file is for a session that is busy"
    return None
