"""The scheduler for where there is no other, as in a container. It also runs as a program."""

from __future__ import annotations

import signal
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress

from fleettools.act import environment
from fleettools.core import version
from fleettools.core.verdict import CouldNotLook
from fleettools.records import schedule
from fleettools.records.schedule import DAEMON
from fleettools.schedules import jobs
from fleettools.schedules.jobs import Job

NAME = schedule.BUILT_IN


def render(wanted: Sequence[Job], env: Mapping[str, str]) -> dict[str, bytes]:
    return {}


def load(loaded: schedule.Loaded) -> None:
    DAEMON.start(environment.for_a_child() | loaded.env)


def unload(loaded: schedule.Loaded) -> None:
    DAEMON.stop(patience=60)


def is_loaded(loaded: schedule.Loaded) -> bool:
    return DAEMON.running() is not None and DAEMON.code() == version.of_code()


def repeat(job: Job, stop: threading.Event) -> None:
    while not stop.is_set():
        with suppress(CouldNotLook):  # `run` has logged it
            jobs.run(job)
        stop.wait(job.every)


def serve() -> None:
    """Until it is told to stop, or its fleet's files are removed. Runs under way are finished."""
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    if not (DAEMON.claim() and (loaded := schedule.loaded())):
        return
    for job in jobs.every_job():
        if job.name in loaded.jobs:
            threading.Thread(target=repeat, args=(job, stop)).start()
    try:
        while not stop.wait(10) and DAEMON.is_me():
            pass
    finally:
        stop.set()


if __name__ == "__main__":
    serve()
