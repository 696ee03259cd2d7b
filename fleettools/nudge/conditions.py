"""Whether a wake's condition holds. What would block is left to a thread of its own."""

from __future__ import annotations

import os
import select
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from fleettools.act import environment
from fleettools.core import clock, leash, words
from fleettools.core.log import log
from fleettools.observe import folders
from fleettools.records.post import Cmd, File, Pid, Stale, Time, Wake

CMD_TIMEOUT = 600.0
UNSEEN_EVERY = 120.0
"""A network file system, or a link to elsewhere, sends no event."""


class Status(NamedTuple):
    met: str | None = None
    """What has happened, in words for the session."""
    again_at: float = float("inf")
    folder: str | None = None
    """A change in it is a reason to look again."""


class Conditions:
    """Those of one session's wakes. `poke` asks for another look."""

    def __init__(self, poke: Callable[[], None]) -> None:
        self._poke = poke
        self._sentries: dict[tuple[str, float], threading.Thread] = {}
        self._ran: dict[tuple[str, float], tuple[float, int]] = {}
        self._quiet_since: dict[tuple[str, float], float] = {}

    def check(self, wake: Wake, now: float, session_pid: int | None) -> Status:
        match wake.when:
            case File(path):
                if os.path.exists(path):
                    return Status(f"{path} exists")
                return Status(again_at=now + UNSEEN_EVERY, folder=nearest_folder(path))
            case Time(at):
                return Status("the time has come") if now >= at else Status(again_at=at)
            case Pid(awaited):
                if not awaited.alive():
                    return Status(f"process {awaited.pid} has ended")
                self._in_a_thread(wake, lambda: _await_exit(wake, awaited.pid, awaited.alive))
                return Status()
            case Stale() as stale:
                return self._stale(wake, stale, now)
            case Cmd() as cmd:
                return self._cmd(wake, cmd, now, session_pid)
        raise AssertionError(f"{wake.when} is no simple condition")

    def forget_results(self) -> None:
        """A command's success must be as fresh as the session's idleness."""
        self._ran = {key: (at, 1) for key, (at, _) in self._ran.items()}

    def _stale(self, wake: Wake, stale: Stale, now: float) -> Status:
        since = self._quiet_since.get(_key(wake), wake.at)
        if now >= since + stale.seconds:  # only then is the folder worth walking
            changed = max(folders.change_times(stale.folder), default=0)
            since = max(since, clock.awake_since(now), min(now, changed))
            self._quiet_since[_key(wake)] = since
        if now < since + stale.seconds:
            return Status(again_at=since + stale.seconds)
        return Status(f"nothing under {stale.folder} has changed for {words.duration(now - since)}")

    def _cmd(self, wake: Wake, cmd: Cmd, now: float, session_pid: int | None) -> Status:
        ended_at, code = self._ran.get(_key(wake), (0, 1))
        if code == 0:
            return Status("its command succeeded")
        if code in leash.CANNOT_RUN:  # waiting on would be a silent stall
            return Status(f"its command CANNOT BE RUN (exit {code}), so this says nothing more")
        if ended_at <= now < (again_at := ended_at + clock.backoff(now - wake.at)):
            return Status(again_at=again_at)

        def run() -> None:
            if (ended := _run(wake, cmd, session_pid)) != code or not ended_at:
                log("nudge", f"the command of wakes/{wake.key} for {wake.sid} exited {ended}")
            self._ran[_key(wake)] = (time.time(), ended)

        self._in_a_thread(wake, run)
        return Status()

    def _in_a_thread(self, wake: Wake, work: Callable[[], None]) -> None:
        def sentry() -> None:
            try:
                work()
            finally:
                del self._sentries[_key(wake)]
                self._poke()

        if _key(wake) not in self._sentries:
            self._sentries[_key(wake)] = thread = threading.Thread(target=sentry, daemon=True)
            thread.start()


def nearest_folder(path: str) -> str:
    """The closest one above `path` that exists, as file events will name it."""
    parent = os.path.dirname(path)
    return os.path.realpath(parent) if os.path.isdir(parent) else nearest_folder(parent)


def _key(wake: Wake) -> tuple[str, float]:
    return wake.key, wake.at


def _await_exit(wake: Wake, pid: int, alive: Callable[[], bool]) -> None:
    handles: list[int] = []
    if pidfd_open := getattr(os, "pidfd_open", None):  # only Linux can wait for a stranger so
        with suppress(OSError):
            handles.append(pidfd_open(pid))
    waiting = select.poll()
    for handle in handles:
        waiting.register(handle, select.POLLIN)
    while alive() and os.path.exists(wake.path):
        waiting.poll(60_000 if handles else 250)
    for handle in handles:
        os.close(handle)


def _run(wake: Wake, cmd: Cmd, session_pid: int | None) -> int:
    """It is ended, with its children, at its time limit and when its wake is stopped."""
    env = environment.of_session(session_pid)
    env |= {"PATH": cmd.search_path}
    code = leash.run(cmd.line, cmd.cwd, env, CMD_TIMEOUT, wanted=lambda: os.path.exists(wake.path))
    return -1 if code is None else code
