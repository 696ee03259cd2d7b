"""When files last changed. It goes by ctime, which a copy that keeps its old mtime moves too."""

from __future__ import annotations

import os
from collections.abc import Container, Iterator
from contextlib import suppress


def change_times(path: str, passing_over: Container[str] = ()) -> Iterator[float]:
    """Of a file, or of a folder and all that is under it."""
    with suppress(OSError):
        yield os.stat(path).st_ctime
    for parent, folders, names in os.walk(path):
        folders[:] = [name for name in folders if name not in passing_over]
        for name in (*folders, *names):
            with suppress(OSError):
                yield os.lstat(os.path.join(parent, name)).st_ctime
