"""The jobs in `plists/`, and the one way in which any scheduler runs one."""

from __future__ import annotations

import os
import plistlib
import time
from collections.abc import Mapping
from typing import NamedTuple

from fleettools.core import files, paths, programs, settings
from fleettools.core.log import log
from fleettools.core.verdict import CouldNotLook
from fleettools.github.subscriptions import record as subscriptions
from fleettools.queues import record as queues
from fleettools.records import accounts, block, lease, schedule
from fleettools.records.board import places
from fleettools.records.markers import PAUSED
from fleettools.recovery import durable

PREFIX = "fleettools."


class Job(NamedTuple):
    name: str
    command: list[str]
    every: float

    @property
    def limit(self) -> float:
        return 0.75 * self.every

    @property
    def label(self) -> str:
        """What a service manager calls it. Each fleet of one user has labels of its own."""
        if paths.home() == paths.usual_home():
            return PREFIX + self.name
        from zlib import crc32

        return f"{PREFIX}{crc32(os.fsencode(paths.home())):08x}.{self.name}"

    @property
    def wrapped(self) -> list[str]:
        return [programs.ours("fleet"), "job", self.name]


def every_job() -> list[Job]:
    folder = paths.shipped("plists")
    names = sorted(name for name in files.names(folder) if name.endswith(".plist"))
    plists = (plistlib.loads(files.read(os.path.join(folder, name)) or b"") for name in names)
    return [
        Job(each["Label"].removeprefix(PREFIX), each["ProgramArguments"], each["StartInterval"])
        for each in plists
    ]


def turned_on() -> list[Job]:
    github, decides = settings.load(settings.Github), settings.load(settings.Decide).enabled
    has_boards = any(map(places.is_located, settings.load(settings.Boards).known))
    on = {
        "blocked": block.any_was_raised(),
        "decide": decides,
        "hosts": lease.sharing(),
        "puller": decides or has_boards or github.watched,
        "refresh-tracker": has_boards,
        "red-main": github.watched,
        "gate-watch": github.gates,
        "review-sub": subscriptions.names(),
        "keep-alive": settings.load(settings.KeepAlive).enabled,
        "doctrine-pull": settings.load(settings.Doctrine).checkouts,
        "queue": queues.names(),
        "sync": os.path.isdir(durable.repository(".git")),
        "ccswitch": accounts.added() or settings.load(settings.Ccswitch).auto_move,
    }
    return [job for job in every_job() if on.get(job.name, True)]


def run(job: Job, env: Mapping[str, str] | None = None) -> None:
    """Within its time limit, and never beside another run of itself. A refusal is a healthy run."""
    if job.name in PAUSED.all():
        return
    began, problem = time.time(), None
    with files.locked(paths.jobs("scheduler", "runs", f"{job.name}.lock"), timeout=0):
        try:
            tool = programs.ours(job.command[0])
            programs.run(tool, *job.command[1:], timeout=job.limit, env=env, fine=(0, 1))
        except CouldNotLook as error:
            problem = str(error)
            log("scheduler", f"{job.name}: {problem}")
            raise
        finally:
            schedule.note_run(job.name, schedule.Run(began, round(time.time() - began, 2), problem))
