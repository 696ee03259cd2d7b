"""Whether `host-headroom` still runs. A monitor that has stopped looks like a quiet machine."""

from __future__ import annotations

from fleettools.core import clock, process, words
from fleettools.records import host, schedule


def silence(snapshot: host.Snapshot | None, now: float) -> str | None:
    """What is wrong with the sampler, if anything."""
    loaded = schedule.loaded()
    if not snapshot and not loaded:
        return "host-headroom has never run"
    # A job cannot run before it is loaded, or while the machine is off or asleep.
    could_run = max(loaded.at, process.booted_at(), clock.awake_since(now)) if loaded else 0
    last = snapshot.at if snapshot else could_run
    if now - max(last, could_run) < host.STALE_AFTER:
        return None
    return f"host-headroom has been stale for {words.duration(now - last)}"
