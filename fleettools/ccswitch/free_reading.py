"""The usage that Claude Code passes to a status line, which costs nothing to read."""

from __future__ import annotations

import os
import time
from typing import Any

from fleettools.ccswitch import hooks
from fleettools.core import process
from fleettools.observe import binding
from fleettools.records import accounts, meter
from fleettools.records.meter import Window

IN_FLIGHT = 120.0
"""Seconds after a move in which an answer may still be to a request from before it."""


def take(payload: dict[str, Any], before: dict[str, Any]) -> tuple[str, object]:
    """What to show, and what to pass back under `metered` in `before` next time."""
    last, pid = before.get("metered"), os.environ.get("CLAUDE_PID", "")
    if not (pid.isdecimal() and (running := process.find(int(pid)))):
        return "", last
    if not (account := (bound := binding.of(running)).account):
        return "", last
    limits, now = payload.get("rate_limits") or {}, time.time()
    windows = {
        name: Window(each["used_percentage"] / 100, each.get("resets_at"), now)
        for name, each in limits.items()
        if name.startswith(meter.GENERAL) and each and each.get("used_percentage") is not None
    }
    resets = [window.resets_at for window in windows.values()]
    # An idle session repeats its last figures, and one that was moved those of its old account.
    answered = "payload" in before and _progress(payload) != _progress(before["payload"])
    old = last and last[0] != account and last[1] == resets and now - bound.since < IN_FLIGHT
    if not windows or not answered or old:
        return binding.brief(account, meter.load(account).windows), last
    with meter.editing(account) as known:
        known.take(windows, "a status line")
    if accounts.added() and hooks.is_past_the_line(known):
        hooks.kick(unless_within=hooks.EVERY)
    return binding.brief(account, known.windows), [account, resets]


def _progress(payload: dict[str, Any]) -> object:
    return (payload.get("cost") or {}).get("total_api_duration_ms")
