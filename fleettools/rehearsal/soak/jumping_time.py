"""Loaded first by each Python in a soak's sandbox, to give it a wall clock that can jump."""

import os
import time


def follow(path: str) -> None:
    """Each line of the file has a true time, and how far the clock is wrong from then on."""
    true_now, true_mtime = time.time, os.path.getmtime

    def shown(moment: float) -> float:
        with open(path, "rb") as file:
            jumps = [line.split() for line in file]
        return moment + next((float(by) for at, by in reversed(jumps) if float(at) <= moment), 0)

    time.time = lambda: shown(true_now())
    os.path.getmtime = lambda filename: shown(true_mtime(filename))
