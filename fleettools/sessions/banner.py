"""What `fleet status` says before its table: whatever concerns the fleet as a whole."""

from __future__ import annotations

import time

import msgspec

from fleettools.core import alerts, freeze, words
from fleettools.core.verdict import CouldNotLook
from fleettools.observe import lost, sampler
from fleettools.observe.roster import Roster
from fleettools.records import host, schedule

MOST_ALERTS = 5


class Banner(msgspec.Struct):
    restorable: int | None = None
    frozen: str | None = None
    jobs_stopped: str | None = None
    alerts: list[str] | None = None
    unsent: int | None = None

    def lines(self) -> list[str]:
        found = []
        if self.restorable:
            found.append(
                f"{words.count(self.restorable, 'conversation')} can be restored: fleet restore"
            )
        if self.frozen:
            found.append(f"The fleet is {self.frozen}")
        if self.jobs_stopped:
            found.append(f"Scheduled jobs have stopped: {self.jobs_stopped}; run fleet up")
        standing = self.alerts or []
        found += [f"ALERT {alert}" for alert in standing[:MOST_ALERTS]]
        if len(standing) > MOST_ALERTS:
            found.append(f"and {len(standing) - MOST_ALERTS} more; see fleet alert")
        if self.unsent:
            found.append(f"{words.count(self.unsent, 'alert')} not sent yet; see fleet alert")
        return found


def read(fleet: Roster) -> tuple[Banner, list[str]]:
    now, banner = time.time(), Banner(frozen=freeze.notice())
    problems: list[str] = []
    try:
        gone, problems = lost.conversations(fleet)
        banner.restorable = len(gone)
        if schedule.loaded():
            banner.jobs_stopped = sampler.silence(host.snapshot(), now)
    except CouldNotLook as error:
        problems.append(str(error))
    try:
        ledger = alerts.read()
        ledger.incidents.pop("lost", None)  # the first line has a fresher count
        banner.alerts = [notice.shown(now) for notice in ledger.standing(now)]
        banner.unsent = len(ledger.outbox)
    except CouldNotLook as error:
        problems.append(str(error))
    return banner, problems
