"""What goes wrong during a soak. Only the sandbox's own processes are ever signalled."""

from __future__ import annotations

import signal
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from random import Random

import psutil

from fleettools.core import clock
from fleettools.rehearsal.soak import aim, census
from fleettools.rehearsal.soak.fleet import Actor, Fleet
from fleettools.rehearsal.soak.ledger import OK
from fleettools.rehearsal.stand_in import ServerError

REACTION = 0.03
"""The mean time from taking aim to the blow."""
DIES_WITHIN = 30.0
JUMPS = (45, 20 * 60, 3 * 3600, 3 * 86400)

Aim = Callable[[Fleet, Random], psutil.Process | None]


class Faults:
    def __init__(self, fleet: Fleet, longest: float) -> None:
        """No fault lasts for more than `longest` seconds."""
        self._fleet, self._longest = fleet, longest

    def actors(self) -> list[Actor]:
        return [
            *[Actor("a tool is killed", 3, partial(self.kill, aim.tool))] * 2,
            Actor("a tool is killed at tmux", 6, partial(self.kill, aim.tool_at_tmux)),
            Actor("the watcher is killed", 10, partial(self.kill, aim.watcher)),
            Actor("tmux stops answering", 45, self.hang_tmux),
            Actor("tmux dies", 180, self.end_tmux),
            Actor("an account hits a limit", 25, self.use_up_an_account),
            Actor("the API fails", 40, self.fail_requests),
            Actor("the clock jumps, and back", 40, self.jump),
        ]

    def kill(self, find: Aim, dice: Random) -> str | None:
        with suppress(psutil.Error):
            if victim := find(self._fleet, dice):
                time.sleep(dice.expovariate(1 / REACTION))
                return self._signal(victim, signal.SIGKILL, " ".join(victim.cmdline()[1:]))
        return None

    def hang_tmux(self, dice: Random) -> str | None:
        with self._fleet.keyboard:
            if not (server := self._server()):
                return None
            aim.tool_at_tmux(self._fleet, dice)
            if not self._signal(server, signal.SIGSTOP, "tmux"):
                return None
            self._last("tmux is stopped", dice.uniform(1, 8))
            return self._signal(server, signal.SIGCONT, "tmux")

    def end_tmux(self, dice: Random) -> str | None:
        with self._fleet.keyboard:
            if not (server := self._server()):
                return None
            began = time.time()
            struck = self._signal(server, dice.choice([signal.SIGKILL, signal.SIGTERM]), "tmux")
            all(census.is_alive(server) for _ in clock.ticks(DIES_WITHIN))
            self._fleet.ledger.tmux_deaths.append((began, time.time()))
            return struck

    def use_up_an_account(self, dice: Random) -> str:
        account = dice.choice(list(self._fleet.box.api.subscriptions.values()))
        window, share = dice.choice(list(account.used)), dice.choice([0.9, 1, 1])
        before, account.used[window] = account.used[window], share
        self._last(f"{account.name} has used {share:.0%} of {window}", dice.uniform(5, 25))
        account.used[window] = before
        return OK

    def fail_requests(self, dice: Random) -> str:
        self._fleet.model.failure = ServerError(dice.choice([500, 529]), dice.random() < 0.5)
        self._last(str(self._fleet.model.failure), dice.uniform(2, 6))
        self._fleet.model.failure = None
        return OK

    def jump(self, dice: Random) -> str:
        """Whichever way it goes first, putting it right is a jump the other way."""
        self._fleet.clock.set(by := dice.choice(JUMPS) * dice.choice([1, -1]))
        self._last(f"the clock is wrong by {by:+}s", dice.uniform(3, 15))
        self._fleet.clock.set(0)
        return OK

    def parting_jump(self) -> None:
        """Leaves timers days away, with no more traffic to hide one that is never put right."""
        self._note("the clock jumps ahead and back, for the last time")
        self._fleet.clock.set(max(JUMPS))
        time.sleep(1)
        self._fleet.clock.set(0)

    def _server(self) -> psutil.Process | None:
        pids = map(int, self._fleet.tmux("display-message", "-p", "#{pid}").split())
        return next(iter(self._fleet.box.processes(pids)), None)

    def _signal(self, process: psutil.Process, sent: signal.Signals, what: str) -> str | None:
        if not census.is_alive(process):
            return None
        try:
            process.send_signal(sent)
        except psutil.NoSuchProcess:
            return None
        self._note(f"{sent.name} to {process.pid}, {what}")
        return OK

    def _last(self, what: str, seconds: float) -> None:
        self._note(what)
        self._fleet.calm.wait(min(seconds, self._longest))
        self._note(f"no longer: {what}")

    def _note(self, what: str) -> None:
        self._fleet.ledger.faults.append((time.time(), what))
