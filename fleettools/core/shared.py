"""One reading for all the threads that want it at the same time."""

from __future__ import annotations

import time
from _thread import allocate_lock  # hooks load this, and `threading` would slow them
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def shared(read: Callable[[], T]) -> Callable[[], T]:
    """Each caller gets a reading that began after it asked, so none is stale. Do not change one."""
    lock, latest = allocate_lock(), list[tuple[int, T]]()

    def reading() -> T:
        asked = time.monotonic_ns()
        with lock:
            if not latest or latest[0][0] <= asked:
                latest[:] = [(time.monotonic_ns(), read())]
            return latest[0][1]

    return reading
