"""What the watcher owes to sessions: queued letters, and armed wakes.

Each is one file, `THREAD.KEY.json`, that also holds its delivery attempt. Removing the file is
therefore the single step that ends it, and a watcher that is killed leaves nothing half done.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import ClassVar, Generic, TypeVar

import msgspec

from fleettools.core import files, paths, store
from fleettools.core.process import Identity
from fleettools.core.shared import shared
from fleettools.core.verdict import Refused
from fleettools.records.attempt import Attempt

STANDING = "standing"
COMPACT = "compact"
UNSTUCK = "unstuck"
REVIVE = "revive"
SUPERVISE = "supervise"
"""Keys of which a session has one at most. A letter under REVIVE also resumes one that died."""


class Item(store.Record, kw_only=True):
    FOLDER: ClassVar[str]
    MOST: ClassVar[int]
    """That one session can be owed."""

    thread: str
    key: str = ""
    sid: str
    """The session's UUID at the time."""
    text: str
    sender: str
    at: float = msgspec.field(default_factory=time.time)
    attempt: Attempt | None = None

    @property
    def path(self) -> str:
        return os.path.join(folder(type(self)), f"{self.thread}.{self.key}.json")


class Letter(Item, kw_only=True):
    FOLDER = "mail"
    MOST = 20_000

    if_warm: bool = False
    """It is not worth waking a cold or walled session for."""
    wake: bool = False


class Condition(msgspec.Struct, tag_field="type", tag=str.lower):
    pass


class File(Condition):
    path: str


class Cmd(Condition):
    line: str
    cwd: str
    search_path: str


class Pid(Condition):
    process: Identity


class Time(Condition):
    at: float


class Stale(Condition):
    folder: str
    seconds: float


class Compact(Condition):
    keep: str
    typed: Attempt | None = None
    tries: int = 0


class Unstuck(Condition):
    """Its turn ended at a limit or a failed login, and that no longer stands in its way."""

    error_at: float
    not_before: float = 0


class Ladder(msgspec.Struct, frozen=True):
    """How often a session has been told of the same open work."""

    work: str = ""
    since: float = 0
    rung: int = 0
    blocked: bool = False
    """Its queue has since been seen to be all for busy sessions."""
    freed: int = 0
    """How often it has been told because one of them became free."""


class Work(Condition):
    """No condition but open work."""

    queue: str | None = None
    told: Ladder = Ladder()
    telling: Ladder = Ladder()
    """What `told` becomes once the attempt is seen to have arrived."""


When = File | Cmd | Pid | Time | Stale | Compact | Unstuck | Work


class Wake(Item, kw_only=True):
    FOLDER = "wakes"
    MOST = 500

    when: When
    armed_by: str | None = None
    """The thread of the session that armed it, if one did."""


I = TypeVar("I", bound=Item)  # noqa: E741


def folder(kind: type[Item]) -> str:
    return paths.jobs("nudge", kind.FOLDER)


def _list(kind: type[Item]) -> list[str]:
    return files.names(folder(kind))


_names: dict[type[Item], Callable[[], list[str]]] = {
    kind: shared(partial(_list, kind)) for kind in (Letter, Wake)
}


def thread_in(name: str) -> str | None:
    return name.partition(".")[0] or None if name.endswith(".json") else None


def index(kind: type[Item]) -> dict[str, list[str]]:
    """Each thread's files, in order. None of them is read."""
    found: dict[str, list[str]] = {}
    where = folder(kind)
    for name in sorted(_names[kind]()):
        if thread := thread_in(name):
            found.setdefault(thread, []).append(f"{where}/{name}")
    return found


def paths_of(kind: type[Item], thread: str) -> list[str]:
    where, start = folder(kind), f"{thread}."
    return sorted(f"{where}/{name}" for name in _names[kind]() if name.startswith(start))


def wake(thread: str, key: str) -> Wake | None:
    return store.load(os.path.join(folder(Wake), f"{thread}.{key}.json"), Wake)


def letter_path(thread: str, key: str) -> str:
    return f"{folder(Letter)}/{thread}.{key}.json"


def any_owed() -> bool:
    return any(thread_in(name) for kind in (Letter, Wake) for name in _names[kind]())


def add(item: Item) -> None:
    """It goes last for its thread, unless it has a key of its own. It is on disk on return."""
    with _lock():
        if not item.key:
            if len(waiting := paths_of(type(item), item.thread)) >= item.MOST:
                limit = f"{item.sid} has its limit of {item.MOST:,} in {folder(type(item))}"
                raise Refused(f"{limit}, so nothing was added; see nudge --list and nudge --stop")
            keys = (path.rsplit(".", 2)[1] for path in waiting)
            item.key = f"{max((int(key) for key in keys if key.isdecimal()), default=0) + 1:09d}"
        store.save(item.path, item)
        files.sync_folder(os.path.dirname(item.path))


def stage(letter: Letter) -> str:
    """Write it where nobody will deliver it. Returns its name, for `release`."""
    files.prune(_staged(""), 30 * 86400)
    store.save(_staged(name := os.path.basename(letter.path)), letter)
    return name


def release(name: str) -> bool:
    """Move a staged letter into the mail. False if that has been done."""
    if not os.path.exists(_staged(name)):
        return False
    files.make_folder(folder(Letter))
    with files.trying("move", _staged(name)):
        os.replace(_staged(name), f"{folder(Letter)}/{name}")
    files.sync_folder(folder(Letter))
    return True


def _staged(name: str) -> str:
    return paths.jobs("nudge", "staged", name)


def discard(path: str) -> None:
    with _lock():
        files.remove(path)


def stop_supervising(thread: str) -> None:
    for key in (REVIVE, SUPERVISE):
        discard(letter_path(thread, key))


class Entry(Generic[I]):
    """An item as the watcher holds it. It is also the journal of its own delivery."""

    def __init__(self, item: I) -> None:
        self.item = item

    def load(self) -> Attempt | None:
        return self.item.attempt

    def save(self, attempt: Attempt | None) -> None:
        self.item.attempt = attempt
        self.keep()

    def keep(self) -> None:
        """Write it back, unless it has been stopped or replaced meanwhile."""
        with _lock():
            if not self._stands():
                raise Withdrawn("it was withdrawn")
            store.save(self.item.path, self.item)

    def finish(self) -> None:
        with _lock():
            if self._stands():
                files.remove(self.item.path)

    def _stands(self) -> bool:
        current = store.load(self.item.path, type(self.item))
        return current is not None and current.at == self.item.at


class Withdrawn(Refused):
    pass


def _lock() -> AbstractContextManager[None]:
    return files.locked(paths.jobs("nudge", "lock"))
