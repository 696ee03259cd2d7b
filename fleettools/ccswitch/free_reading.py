"""The usage that Claude Code passes to a status line, which costs nothing to read."""

from __future__ import annotations

import os
import time
from typing import Any

from fleettools.ccswitch import hooks, journal
from fleettools.core import clock, process
from fleettools.observe import binding
from fleettools.records import accounts, meter
from fleettools.records.meter import Window

IN_FLIGHT = 300.0
"""Seconds after a move in which an answer may still be to a request from before it."""


def take(payload: dict[str, Any], before: dict[str, Any] | None) -> str:
    """What to show. `before` is the session's last payload."""
    pid = os.environ.get("CLAUDE_PID", "")
    running = process.find(int(pid)) if pid.isdecimal() else None
    if not (running and (account := binding.of(running).account)):
        return ""
    limits, now = payload.get("rate_limits") or {}, time.time()
    windows = {
        name: Window(each["used_percentage"] / 100, each.get("resets_at"), now)
        for name, each in limits.items()
        if name.startswith(meter.GENERAL) and each and each.get("used_percentage") is not None
    }
    # An idle session repeats its last figures, and one that was moved those of its old account.
    answered = before is not None and _progress(payload) != _progress(before)
    moves = journal.stays(payload["session_id"])[1:]
    if not windows or not answered or (moves and clock.within(IN_FLIGHT, moves[-1][0])):
        return binding.brief(account, meter.load(account).windows)
    with meter.editing(account) as known:
        known.take(windows, "a status line")
    if accounts.added() and hooks.is_past_the_line(known):
        hooks.kick(unless_within=hooks.EVERY)
    return binding.brief(account, known.windows)


def _progress(payload: dict[str, Any]) -> object:
    return (payload.get("cost") or {}).get("total_api_duration_ms")
