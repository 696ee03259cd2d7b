"""Whom a subscription wakes, and whether it can."""

from __future__ import annotations

from enum import StrEnum
from typing import NamedTuple

from fleettools.act import speak
from fleettools.github.subscriptions.record import Subscription
from fleettools.observe import owner
from fleettools.observe.owner import Life
from fleettools.observe.reach import Reach
from fleettools.records import task as tasks


class Diagnosis(StrEnum):
    OK = "OK"
    UNATTRIBUTED = "UNATTRIBUTED"
    DEAF = "DEAF"
    UNKNOWN = "UNKNOWN"


class Listener(NamedTuple):
    thread: str
    sid: str
    is_finished: bool
    """It has a task, and that is closed."""


def listener(subscription: Subscription) -> Listener:
    """A task's successor inherits what its earlier session subscribed to."""
    task, thread = tasks.load(subscription.task or ""), subscription.thread
    if task and (thread == task.thread or thread in task.superseded):
        return Listener(task.thread, task.sid, not task.is_open)
    return Listener(thread, subscription.sid, False)


class Audience(Reach):
    def has_left_for_good(self, whom: Listener) -> bool:
        is_absent = whom.is_finished and whom.thread not in self.live
        return is_absent and owner.judge(whom.thread).life is Life.DEAD

    def why_deaf(self, whom: Listener) -> str | None:
        if session := self.live.get(whom.thread):
            return speak.obstacle(session)
        is_gone = self.has_gone(whom.thread)
        return f"its session is not running; run session-resume {whom.sid}" if is_gone else None
