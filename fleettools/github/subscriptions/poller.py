"""The one process that polls, for as long as there is a subscription. It runs as a program."""

from __future__ import annotations

import time
from contextlib import suppress

from fleettools.act import environment
from fleettools.core import clock, settings, version
from fleettools.core.daemon import Daemon
from fleettools.core.log import logged
from fleettools.core.verdict import CouldNotLook
from fleettools.github.subscriptions import record
from fleettools.github.subscriptions.record import TOOL

DAEMON = Daemon(TOOL, "fleettools.github.subscriptions.poller")
AFTER_A_LIMIT = 300.0


def start() -> None:
    DAEMON.start(environment.for_a_child())


def _poll() -> float:
    """Returns the pause before the next time."""
    from fleettools.github.subscriptions.sweep import Sweep

    with suppress(CouldNotLook), logged(TOOL, "POLL"):
        (sweep := Sweep()).everything()
        pause = settings.load(settings.Github).poll_every.seconds
        return max(pause, AFTER_A_LIMIT if sweep.limit else 0.2)
    return settings.Github().poll_every.seconds


def _serve() -> None:
    pause = 0.0
    while True:
        for _ in clock.ticks(pause, every=5):
            if not DAEMON.is_me():
                return
        if not record.names():
            DAEMON.resign()
            if record.names():  # whoever has just added one may have taken us to be running
                DAEMON.begin_again()
            return
        if DAEMON.code() != version.of_code():
            time.sleep(5)  # an upgrade may be under way
            DAEMON.begin_again()
        pause = _poll()


if __name__ == "__main__" and DAEMON.claim():
    _serve()
