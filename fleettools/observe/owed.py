"""The watcher's mail and wakes, in words."""

from __future__ import annotations

from fleettools.core import store, words
from fleettools.core.verdict import CouldNotLook
from fleettools.records import post
from fleettools.records.post import (
    Cmd,
    Compact,
    File,
    Letter,
    Pid,
    Stale,
    Time,
    Unstuck,
    Wake,
    Work,
)


def condition(wake: Wake) -> str:
    match wake.when:
        case File(path):
            return f"when {path} exists"
        case Cmd():  # its text could hold a secret, and these words travel
            return "when its command succeeds"
        case Pid(process):
            return f"when process {process.pid} has ended"
        case Time(at):
            return f"at {words.moment(at)}"
        case Stale(folder, seconds):
            return f"when nothing under {folder} has changed for {words.duration(seconds)}"
        case Compact():
            return "after a compact"
        case Unstuck():
            return "now that its account has room"
        case Work():
            return "while it has open work"


class Owed:
    """Keep one for a single look at the fleet."""

    def __init__(self) -> None:
        self._mail, self._wakes = post.index(Letter), post.index(Wake)
        self.problems: list[str] = []

    def to(self, thread: str) -> tuple[str, ...]:
        mail = self._mail.get(thread)
        found = [words.count(len(mail), "queued message")] if mail else []
        for path in self._wakes.get(thread, ()):
            try:
                if wake := store.load(path, Wake):
                    found.append(f"a nudge {condition(wake)}")
            except CouldNotLook as error:
                self.problems.append(str(error))
        return tuple(found)
