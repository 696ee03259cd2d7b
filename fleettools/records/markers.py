"""Facts that are only a name: an empty file each, so that `ls` lists them and `rm` ends one."""

from fleettools.core import files, paths


class Markers:
    def __init__(self, *folder: str) -> None:
        self._folder = folder

    def add(self, name: str) -> None:
        files.touch(paths.jobs(*self._folder, name))

    def remove(self, name: str) -> None:
        files.remove(paths.jobs(*self._folder, name))

    def all(self) -> list[str]:
        return sorted(name for name in files.names(paths.jobs(*self._folder)) if name[0] != ".")


PINNED = Markers("session-cap", "pinned")
"""Threads that never expire."""
NOTIFY = Markers("fleet-stability", "notify")
"""Slugs of whose end a person wants to hear."""
UNEXPLAINED = Markers("sessions", "unexplained")
"""UUIDs that ended without meaning to, while it may be that their machine or tmux did."""
STOOD_DOWN = Markers("nudge", "stood-down")
"""Threads whose standing wake was stopped or retired on purpose, and so is not lost."""
HELD = Markers("ccswitch", "held")
"""Threads that stay on their account."""
TURNS_ENDED = Markers("ccswitch", "turns-ended")
"""Pids whose turn has just ended, with `-TIME` if on an error. Their files may not show it yet."""
ASKED_TO_MOVE = Markers("ccswitch", "asked")
"""Threads that are to be restarted on another account once their turn has ended."""
PAUSED = Markers("scheduler", "paused")
"""Jobs that their scheduler is to pass over."""
