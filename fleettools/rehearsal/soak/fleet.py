"""The fleet that is soaked: a sandbox, set up so that a day's events take minutes."""

from __future__ import annotations

import subprocess
import threading
import time
from collections.abc import Callable
from random import Random
from typing import NamedTuple

from fleettools.core.verdict import CouldNotLook
from fleettools.rehearsal.sandbox import Sandbox
from fleettools.rehearsal.soak import transcripts
from fleettools.rehearsal.soak.ledger import HUNG, KILLED, OK, Call, Ledger, Life
from fleettools.rehearsal.soak.model import Model
from fleettools.rehearsal.soak.wall_clock import WallClock

ACCOUNTS = ("one", "two", "three")
SETTINGS = {
    "session_cap.expire_after": "5s",
    "restore.stagger": "0.2s",
    "ccswitch.auto_move": "true",
    "ccswitch.debounce": "5s",
    "ccswitch.probe_every": "10s",
    "ccswitch.wake_stagger": "1s",
}
_OUTCOMES = {
    0: OK,
    1: "refused",
    2: "could not look",
    75: "turned away",
    KILLED: "killed",
    HUNG: "hung",
}


class Actor(NamedTuple):
    """Something that is done again and again, in a thread of its own."""

    name: str
    every: float
    """The mean pause, in seconds."""
    act: Callable[[Random], str | None]
    """Returns its outcome, or None if there was nothing to act on."""


class Abandoned(Exception):
    """The soak was cut short, so nothing more may be started in its sandbox."""


class Fleet:
    def __init__(self, box: Sandbox, seed: int, sessions: int, cap: int) -> None:
        self.box, self.ledger, self.clock = box, Ledger(cap), WallClock(box)
        self.slugs = [f"task-{number}" for number in range(1, sessions + 1)]
        self.model = box.api.model = Model(self.ledger, seed)
        self.keyboard = threading.Lock()
        """Held to type, and to harm tmux: keys for a stopped server would arrive at any time."""
        self.calm, self.abandoned = threading.Event(), threading.Event()

    def set_up(self) -> None:
        self.box.settings(permissions={"defaultMode": "default", "allow": ["Bash"]})
        self.must("fleet", "up", "--statusline")
        for name in ACCOUNTS:
            self.must("ccswitch", "mint", name, "--stdin", stdin=self.box.subscription(name).token)
        for key, value in SETTINGS.items():
            self.must("fleet", "config", key, value)
        self.set_cap(self.ledger.cap)
        self.must("ccswitch", "snapshot")

    def set_cap(self, sessions: int) -> None:
        self.must("fleet", "config", "session_cap.max_sessions", str(sessions))

    def must(self, *command: str, stdin: str = "") -> None:
        if (call := self.run(*command, stdin=stdin)).exit:
            raise CouldNotLook(f"the sandbox could not be set up: {call.said}")

    def run(self, *command: str, stdin: str = "") -> Call:
        """One of the installed tools."""
        if self.abandoned.is_set():
            raise Abandoned
        began = time.time()
        try:
            done = self.box.run(*command, stdin=stdin)
            result = done.returncode, done.stdout, done.stderr
        except subprocess.TimeoutExpired as error:
            result = HUNG, "", str(error)
        self.ledger.calls.append(call := Call(began, time.time(), list(command), *result))
        return call

    def tmux(self, *arguments: str) -> str:
        """Empty if the server or the pane has gone."""
        return self.box.run("tmux", "-u", *arguments).stdout

    def running(self) -> list[Life]:
        return [life for life in self.ledger.lives if not life.gone]

    def told(self, sid: str) -> str:
        """Every prompt in its transcript."""
        return "\n".join(event.prompt for event in transcripts.read(self.box.config, sid))

    def conversations(self) -> dict[str, str]:
        """The slug of each that has begun, by its UUID, the oldest first."""
        slugs = {life.sid: life.slug for life in self.ledger.lives}
        return {s: slug for s, slug in slugs.items() if transcripts.path_of(self.box.config, s)}


def outcome(call: Call) -> str:
    return _OUTCOMES.get(call.exit, f"exit {call.exit}")
