"""The watcher, as `fleet up` and `fleet down` see it. Its wakes and mail stay on disk."""

from __future__ import annotations

from fleettools.act import wakes
from fleettools.install.change import Change
from fleettools.records import post
from fleettools.records.watcher import DAEMON


def start() -> list[Change]:
    needed = post.any_owed() and not DAEMON.running()
    return [Change("start the watcher", wakes.start_watcher)] if needed else []


def stop() -> list[Change]:
    return [Change("stop the watcher", lambda: DAEMON.stop(patience=5))] if DAEMON.running() else []
