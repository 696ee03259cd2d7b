"""Which sessions run, by the process table and not by what any tool says."""

from __future__ import annotations

import os
import time
from contextlib import suppress
from itertools import pairwise

import psutil

from fleettools.rehearsal.sandbox import Sandbox
from fleettools.rehearsal.soak.ledger import Life

EVERY = 0.05


class Census:
    def __init__(self, box: Sandbox, lives: list[Life]) -> None:
        self._box, self._lives = box, lives
        self._running: dict[int, tuple[psutil.Process, Life]] = {}
        self._registered: set[int] = set()

    def take(self) -> None:
        for pid, (process, life) in list(self._running.items()):
            now = time.time()
            if not is_alive(process):
                life.gone = time.time()
                del self._running[pid]
                self._registered.discard(pid)
                continue
            life.seen = now
            if listed := (self._box.config / "sessions" / f"{pid}.json").exists():
                self._registered.add(pid)
            if listed or pid not in self._registered:
                life.present = now
        leaders = (pid for pid in psutil.pids() if pid not in self._running and leads(pid))
        for process in self._box.processes(leaders):
            with suppress(psutil.Error):
                self._note(process)

    def _note(self, process: psutil.Process) -> None:
        arguments = process.cmdline()
        after = dict(pairwise(arguments))
        sid = after.get("--session-id") or after.get("--resume")
        # A session's child has the same arguments until it runs its own program.
        if not sid or process.ppid() in self._running:
            return
        names = (word.removeprefix("--name=") for word in arguments if word.startswith("--name="))
        now = time.time()
        life = Life(process.pid, sid, next(names, ""), "--resume" in after, now, now, now)
        excused = sum(earlier.unchecked for earlier in self._lives if earlier.sid == sid)
        life.unchecked = self._unchecked_starts(sid) > excused
        self._running[process.pid] = process, life
        self._lives.append(life)

    def _unchecked_starts(self, sid: str) -> int:
        logs = (self._box.config / "jobs" / "session-cap").glob("session-cap.log*")
        return sum(log.read_text().count(f"{sid}: COULD NOT LOOK") for log in logs)


def leads(pid: int) -> bool:
    """As the program of a pane does."""
    try:
        return os.getsid(pid) == pid
    except OSError:
        return False


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
