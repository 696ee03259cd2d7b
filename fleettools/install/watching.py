"""The watcher and the poller, as `fleet up` and `down` see them. Their work stays on disk."""

from __future__ import annotations

from fleettools.act import wakes
from fleettools.core import version
from fleettools.github.subscriptions import poller
from fleettools.github.subscriptions import record as subscriptions
from fleettools.install.change import Change
from fleettools.records import post
from fleettools.records.watcher import DAEMON, trouble


def start() -> list[Change]:
    def apply() -> None:
        DAEMON.stop(patience=0)
        wakes.start_watcher()

    outdated = DAEMON.running() and DAEMON.code() != version.of_code() and "runs other code"
    ailing = post.any_owed() and (trouble() or outdated)
    changes = [Change(f"start the watcher, which {ailing}", apply)] if ailing else []
    if subscriptions.names() and not poller.DAEMON.running():
        changes.append(Change("start the poller of pull requests", poller.start))
    return changes


def stop_polling() -> list[Change]:
    stopping = Change("stop the poller of pull requests", lambda: poller.DAEMON.stop(patience=5))
    return [stopping] if poller.DAEMON.running() else []


def stop() -> list[Change]:
    return [Change("stop the watcher", lambda: DAEMON.stop(patience=5))] if DAEMON.running() else []
