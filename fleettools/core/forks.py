"""Work shared between forked processes. multiprocessing takes longer to load than they save."""

from __future__ import annotations

import marshal
import os
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from fleettools.core.verdict import CouldNotLook

T = TypeVar("T")
R = TypeVar("R")
MOST = 8


def map_over(work: Callable[[T], R], items: Sequence[T], workers: int) -> list[R]:
    """Like `map`, in up to `workers` processes. Results must be of the built-in types."""
    workers = max(1, min(workers, os.cpu_count() or 1, MOST))
    children = []
    for share in range(1, workers):
        reading, writing = os.pipe()
        if not (pid := os.fork()):
            try:
                with open(writing, "wb") as pipe:
                    done: Any = list(map(work, items[share::workers]))
                    pipe.write(marshal.dumps(done))
                os._exit(0)
            finally:
                os._exit(1)
        os.close(writing)
        children.append((share, pid, reading))
    results: list[Any] = [None] * len(items)
    results[::workers] = map(work, items[::workers])
    for share, pid, reading in children:
        with open(reading, "rb") as pipe:
            sent = pipe.read()
        if os.waitpid(pid, 0)[1]:
            raise CouldNotLook("a worker process failed")
        results[share::workers] = marshal.loads(sent)
    return results
