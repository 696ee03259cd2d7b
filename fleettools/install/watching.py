"""The watcher, as `fleet up` and `fleet down` see it. Its wakes and mail stay on disk."""

from __future__ import annotations

from fleettools.act import wakes
from fleettools.core import version
from fleettools.install.change import Change
from fleettools.records import post
from fleettools.records.watcher import DAEMON, trouble


def start() -> list[Change]:
    def apply() -> None:
        DAEMON.stop(patience=0)
        wakes.start_watcher()

    outdated = DAEMON.running() and DAEMON.code() != version.of_code() and "runs other code"
    ailing = post.any_owed() and (trouble() or outdated)
    return [Change(f"start the watcher, which {ailing}", apply)] if ailing else []


def stop() -> list[Change]:
    return [Change("stop the watcher", lambda: DAEMON.stop(patience=5))] if DAEMON.running() else []
