"""A queue, in `jobs/queues/NAME/`: its jobs, the run under way, and each job's verdict."""

from __future__ import annotations

import os
from contextlib import AbstractContextManager, suppress

import msgspec

from fleettools.core import files, paths, process, store
from fleettools.core.process import Identity
from fleettools.core.verdict import CouldNotLook
from fleettools.records import task as tasks

OK, FAILED, TIMED_OUT, DIED = "ok", "failed", "timed out", "died"
KEEP = 400 * 86400
"""Seconds for which a key that has had its run is remembered."""


class Job(msgspec.Struct, kw_only=True):
    key: str
    added_at: float
    cwd: str
    search_path: str
    timeout: float
    cmd: str | None = None
    brief: str | None = None
    accept: list[str] = []
    arguments: list[str] = []
    daily: str | None = None
    """The local time of day, as `03:00`."""
    every: float | None = None

    @property
    def recurs(self) -> bool:
        return bool(self.daily or self.every)


class Run(msgspec.Struct):
    job: Job
    marker: str
    began: float
    runner: Identity

    def alive(self) -> bool:
        """Its pid, its start time, and the marker on its command line must all agree."""
        with suppress(CouldNotLook):
            return self.runner.alive() and self.marker in process.arguments(self.runner.pid)
        return self.runner.alive()  # it was there a moment ago, and unknown is not dead

    def slug(self, queue: str) -> str:
        """Of the task that a brief becomes."""
        return f"{queue[:24]}-{self.job.key[:28]}-{self.marker[:8]}"


class Queue(store.Record):
    jobs: list[Job] = []
    run: Run | None = None
    when_behind: bool = False
    quick_failures: int = 0
    """In a row."""


class Outcome(store.Record):
    key: str
    verdict: str
    began: float
    ended: float
    detail: str
    checkpoint: str | None
    """As the latest complete run left it. It is in this file so that both change in one step."""


def folder(name: str, *parts: str) -> str:
    return paths.jobs("queues", name, *parts)


def names() -> list[str]:
    listed = filter(tasks.is_slug, files.names(paths.jobs("queues")))
    return sorted(name for name in listed if os.path.lexists(folder(name, "queue.json")))


def load(name: str) -> Queue:
    return store.load(folder(name, "queue.json"), Queue) or Queue()


def editing(name: str) -> AbstractContextManager[Queue]:
    return store.editing(folder(name, "queue.json"), Queue)


def verdict_path(name: str, key: str) -> str:
    return folder(name, "verdicts", f"{key}.json")


def output_path(name: str, key: str) -> str:
    return folder(name, "output", f"{key}.txt")


def outcome(name: str, key: str) -> Outcome | None:
    return store.load(verdict_path(name, key), Outcome)
