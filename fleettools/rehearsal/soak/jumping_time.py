"""Loaded first by each Python in a soak's sandbox, to give it a wall clock that can jump."""

import os
import time


def follow(path: str) -> None:
    """Each line of the file has a true time, and how far the clock is wrong from then on."""

    def shown(moment: float) -> float:
        with open(path, "rb") as file:
            jumps = [line.split() for line in file]
        return moment + next((float(by) for at, by in reversed(jumps) if float(at) <= moment), 0)

    # Neither calls what it replaces, since Python can run a .pth file twice.
    time.time = lambda: shown(time.time_ns() / 1e9)
    os.path.getmtime = lambda filename: shown(os.stat(filename).st_mtime)
