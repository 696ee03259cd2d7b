"""One soak from end to end: fill the fleet, let every actor loose, calm it, and close it."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from random import Random

from fleettools.core import words
from fleettools.core.command import progress
from fleettools.rehearsal.soak import census
from fleettools.rehearsal.soak.closing import Closing
from fleettools.rehearsal.soak.faults import Faults
from fleettools.rehearsal.soak.fleet import Actor, Fleet, outcome
from fleettools.rehearsal.soak.ledger import OK, Tally
from fleettools.rehearsal.soak.person import Person
from fleettools.rehearsal.soak.projects import Projects
from fleettools.rehearsal.soak.work import Work

AT_ONCE = 5
"""Sessions that are opened, or closed, side by side."""
OVERTIME = 90.0
"""Seconds for which a soak goes on past its time, while some actor has yet to succeed."""
TRY_AGAIN_AFTER = 0.5
TELL_EVERY = 60.0


class Soak:
    def __init__(self, fleet: Fleet, projects: Projects, seed: int, seconds: float) -> None:
        self._fleet, self._seed, self._seconds, self.tally = fleet, seed, seconds, Tally()
        self._work, self._person = Work(fleet), Person(fleet)
        self._projects = projects
        self._jobs = [*self._work.jobs(), *projects.jobs()]
        self._callers = [*self._work.actors(), *projects.actors()]
        self.actions = [*self._callers, *self._jobs]
        self._faults = Faults(fleet, longest=seconds / 3)
        self.faults = [*self._faults.actors(), self._person.actor()]
        self._pool = ThreadPoolExecutor(len(self.actions) + len(self.faults) + AT_ONCE + 1)
        self._tasks: list[Future[None]] = []

    def untried(self) -> list[str]:
        """What has never once taken effect."""
        names = dict.fromkeys(actor.name for actor in (*self.actions, *self.faults))
        return [name for name in names if OK not in self.tally.of(name)]

    def run(self) -> None:
        fleet, closed = self._fleet, threading.Event()
        try:
            fleet.set_up()
            self._projects.set_up()
            background = [self._begin(self._count_heads, closed)]
            progress(f"Starting {len(fleet.slugs)} sessions under a cap of {fleet.ledger.cap}")
            self._for_each(fleet.slugs, self._open)
            background += self._let_loose(self._jobs, closed)
            storm = self._let_loose([*self._callers, *self.faults], fleet.calm)
            self._sit_out()
            fleet.calm.set()
            self._join(storm)
            self._faults.parting_jump()
            self._projects.catch_up()
            self._close()
            closed.set()
            self._join(background)
        finally:
            for event in (fleet.abandoned, fleet.calm, closed):
                event.set()
            while wait(self._tasks, timeout=0.1).not_done:
                fleet.box.end_processes()
            self._pool.shutdown()

    def _open(self, slug: str) -> None:
        self.tally.add("start-operator", outcome(self._work.start(slug)))

    def _close(self) -> None:
        """Those that run go first, to free their memory."""
        fleet = self._fleet
        progress("Delivering what is still owed, and resuming every conversation")
        fleet.ledger.calm_at = time.time()
        fleet.set_cap(len(fleet.ledger.lives))  # so that no mail waits for a slot
        running = {life.sid for life in fleet.running()}
        sids = sorted(fleet.conversations(), key=lambda sid: sid not in running)
        self._for_each(sids, lambda sid: Closing(fleet, self._person, sid).run())

    def _count_heads(self, stop: threading.Event) -> None:
        heads = census.Census(self._fleet.box, self._fleet.ledger.lives)
        while not stop.wait(census.EVERY):
            heads.take()

    def _let_loose(self, actors: list[Actor], stop: threading.Event) -> list[Future[None]]:
        def repeat(actor: Actor, dice: Random) -> None:
            pause = dice.uniform(0, min(actor.every, self._seconds))
            while not stop.wait(pause):
                if result := actor.act(dice):
                    self.tally.add(actor.name, result)
                pause = actor.every * dice.uniform(0.1, 1.9)
                if OK not in self.tally.of(actor.name):
                    pause = min(pause, TRY_AGAIN_AFTER)

        seeds = (f"{self._seed} {actor.name} {at}" for at, actor in enumerate(actors))
        return [self._begin(repeat, a, Random(s)) for a, s in zip(actors, seeds, strict=True)]

    def _sit_out(self) -> None:
        began, told, seconds = time.monotonic(), -TELL_EVERY, self._seconds
        while (spent := time.monotonic() - began) < seconds + OVERTIME * bool(self.untried()):
            if spent - told >= TELL_EVERY:
                told, sent = spent, len(self._fleet.ledger.messages)
                progress(f"Soaking: {spent:.0f}s of {words.duration(seconds)}, {sent} messages")
            self._raise_if_any_failed()
            time.sleep(0.2)

    def _for_each(self, items: Iterable[str], act: Callable[[str], None]) -> None:
        waiting = iter(list(items))

        def take_turns() -> None:
            for item in waiting:
                act(item)

        self._join([self._begin(take_turns) for _ in range(AT_ONCE)])

    def _begin(self, function: Callable[..., None], *arguments: object) -> Future[None]:
        self._tasks.append(task := self._pool.submit(function, *arguments))
        return task

    def _join(self, tasks: list[Future[None]]) -> None:
        while wait(tasks, timeout=0.2).not_done:
            self._raise_if_any_failed()
        self._raise_if_any_failed()

    def _raise_if_any_failed(self) -> None:
        """A soak that has lost an actor or its census can vouch for nothing."""
        for task in filter(Future.done, self._tasks):
            task.result()
