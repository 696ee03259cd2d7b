"""What the supervisor remembers of each task, and what it last wrote down for others to show."""

from __future__ import annotations

from contextlib import AbstractContextManager

import msgspec

from fleettools.core import files, paths, store
from fleettools.tasks.phases import Row


class Watch(msgspec.Struct, omit_defaults=True):
    """Of one attempt at a task, and of the session that has it."""

    dispatched_at: float
    thread: str = ""
    rounds: int = 0
    """The letters that its present session has had from the supervisor."""
    hand_overs: int = 0
    asked_at: float = 0
    asking: bool = False
    """A letter is on its way. It counts as a round only once it has gone."""
    fresh_at: float = 0
    """When its files are last known to have changed."""
    walked_at: float = 0
    no_claim_as_of: float = 0
    """So that the transcript of a session that has left is read once."""
    told_landed: bool = False
    asked_to_leave: int = 0


class Watches(store.Record):
    tasks: dict[str, Watch] = {}


class Snapshot(store.Record):
    at: float = 0
    tasks: list[Row] = []


def lock() -> AbstractContextManager[None]:
    return files.locked(paths.jobs("supervise", "lock"))


def load(*, to_change: bool) -> Watches:
    """Call with the lock held, if it is `to_change`."""
    return (store.load_or_set_aside if to_change else store.load)(
        _path("watches"), Watches
    ) or Watches()


def save(watches: Watches) -> None:
    store.save(_path("watches"), watches)


def latest() -> Snapshot:
    return store.load(_path("snapshot"), Snapshot) or Snapshot()


def write_down(snapshot: Snapshot) -> None:
    store.save(_path("snapshot"), snapshot)


def _path(name: str) -> str:
    return paths.jobs("supervise", f"{name}.json")
