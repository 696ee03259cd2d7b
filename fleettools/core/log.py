"""One rotating log per tool, at `jobs/<tool>/<tool>.log`."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

from fleettools.core import files, paths
from fleettools.core.verdict import CouldNotLook, Failure
from fleettools.core.words import one_line

ROTATE_AT = 1_000_000


def path_of(tool: str) -> str:
    return paths.jobs(tool, f"{tool}.log")


def log(tool: str, text: str) -> None:
    """Append a line. A full disk must not change a verdict, so failure is passed over."""
    path = path_of(tool)
    line = f"{time.strftime('%Y-%m-%d %H:%M:%S')} {one_line(text)}\n"
    try:
        files.make_folder(os.path.dirname(path))
        with open(path, "ab", opener=files.private) as file:
            file.write(line.encode(errors="replace"))
            # The second test fails when another writer has just rotated this file.
            if file.tell() > ROTATE_AT and os.path.getsize(path) > ROTATE_AT:
                os.replace(path, f"{path}.1")
    except (OSError, CouldNotLook):
        pass


@contextmanager
def logged(tool: str, heading: str) -> Iterator[None]:
    """A scheduled job writes a line on every run, and so also when the block fails."""
    try:
        yield
    except Failure as failure:
        log(tool, f"{heading} {failure.headline}")
        raise
