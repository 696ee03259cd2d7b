"""Waiting on a condition, and telling the machine's sleep from a session's silence."""

import sys
import time
from collections.abc import Iterator
from contextlib import suppress

from fleettools.core import paths, store
from fleettools.core.verdict import CouldNotLook


def ticks(timeout: float, every: float = 0.03) -> Iterator[float]:
    """Yield the time spent so far: at once, then at intervals, and last at the deadline."""
    began = time.monotonic()
    while (spent := time.monotonic() - began) < timeout:
        yield spent
        time.sleep(min(every, timeout - spent))
    yield spent


def within(seconds: float, moment: float | None) -> bool:
    """Whether it was that recently. One in the future is from before the clock was set back."""
    return moment is not None and 0 <= time.time() - moment < seconds


def backoff(waited: float) -> float:
    """How long until the next try, so that a short wait ends promptly and a long one is cheap."""
    return min(max(waited / 10, 0.25), 15)


class Sleep(store.Record):
    total: float
    noticed: float


def slept() -> float:
    """Seconds that the machine has spent asleep since it booted."""
    if sys.platform == "linux":
        return time.clock_gettime(time.CLOCK_BOOTTIME) - time.monotonic()
    return time.clock_gettime(time.CLOCK_MONOTONIC_RAW) - time.monotonic()


def awake_since(now: float) -> float:
    """When the machine's latest sleep was first noticed, or 0 if it has never slept."""
    total = slept()
    if total < 5:
        return 0
    path = paths.jobs("clock", "sleep.json")
    with suppress(CouldNotLook):
        if (known := store.load(path, Sleep)) and abs(known.total - total) < 5:
            return known.noticed
    with suppress(CouldNotLook):
        store.save(path, Sleep(total, now))
    return now
