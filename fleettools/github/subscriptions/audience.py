"""Whom a subscription wakes, and whether it can."""

from __future__ import annotations

from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from fleettools.act import speak
from fleettools.core.verdict import CouldNotLook
from fleettools.github.subscriptions.record import Subscription
from fleettools.observe import owner, roster
from fleettools.observe.owner import Life
from fleettools.observe.roster import Session
from fleettools.records import session as records
from fleettools.records import task as tasks
from fleettools.records.session import Departure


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


class Audience:
    """The sessions, as they are at one look."""

    @cached_property
    def _live(self) -> dict[str | None, Session]:
        return {owner.thread_of(session): session for session in roster.read().sessions}

    def has_left_for_good(self, whom: Listener) -> bool:
        is_absent = whom.is_finished and whom.thread not in self._live
        return is_absent and owner.judge(whom.thread).life is Life.DEAD

    def why_deaf(self, whom: Listener) -> str | None:
        if session := self._live.get(whom.thread):
            return speak.obstacle(session)
        last = records.departure(whom.thread)
        if last and last.ending and last.ending.reason is Departure.EXPIRED:
            return None  # news resumes it
        if (found := owner.judge(whom.thread, whom.sid)).life is Life.UNKNOWN:
            raise CouldNotLook(found.why)
        return f"its session is not running; run session-resume {found.sid}"
