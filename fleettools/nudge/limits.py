"""What the watcher does about a session that is at a usage limit."""

from __future__ import annotations

import threading
import time
from contextlib import suppress

from fleettools.core import programs
from fleettools.core.verdict import CouldNotLook
from fleettools.observe.pulse import Reading

ASK_EVERY = 300.0

_asking = threading.Lock()
_asked_at = 0.0


def expected_end(reading: Reading) -> float:
    """Never at once, so that a reset time that proves wrong starts no loop."""
    limit = reading.tail and reading.tail.error and reading.tail.error.quota_limits
    since = reading.pulse.since or time.time()
    return max((limit.resets_at if limit else None) or since + 1800, since + 60) + 1


def time_left(reading: Reading) -> float:
    """The seconds until another look is worth while. With none, a wake may try its luck.

    A reset time is only a hint. ccswitch takes a reading, and arms the wake if that confirms it.
    """
    global _asked_at
    if (left := expected_end(reading) - time.time()) > 0 or not reading.session.agent.is_wired:
        return left
    with _asking, suppress(CouldNotLook):
        if abs(time.time() - _asked_at) >= ASK_EVERY:
            _asked_at = time.time()
            programs.run(programs.ours("ccswitch"), "snapshot", timeout=120)
    return ASK_EVERY
