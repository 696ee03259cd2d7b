"""Leases: one holder for a key at a time, until it lets go, dies or runs out of time."""

from __future__ import annotations

import time
from contextlib import AbstractContextManager
from typing import Protocol

import msgspec

from fleettools.core import paths, store
from fleettools.core.process import Identity
from fleettools.core.verdict import Refused


class Lease(msgspec.Struct, frozen=True):
    key: str
    holder: Identity | str
    """A process, or a session's thread. A thread holds until it lets go or is replaced."""
    generation: int
    """Higher than that of every earlier lease of its kind, so that a stale holder can be told."""
    expires_at: float | None
    uptime_limit: float | None = None
    """In place of that, for a process. No setting of the clock moves it."""

    def holds(self) -> bool:
        limits = ((self.expires_at, time.time()), (self.uptime_limit, time.monotonic()))
        in_time = all(limit is None or now < limit for limit, now in limits)
        return in_time and (isinstance(self.holder, str) or self.holder.alive())


class Book(store.Record):
    """All the leases of one kind."""

    generation: int = 0
    leases: dict[str, Lease] = msgspec.field(default_factory=dict)

    def held(self) -> list[Lease]:
        return [lease for lease in self.leases.values() if lease.holds()]

    def grant(
        self,
        key: str,
        holder: Identity | str,
        seconds: float | None = None,
        *,
        replacing: Lease | None = None,
    ) -> Lease:
        """A key that is held passes on only from the very lease that the caller has judged."""
        self.leases = {lease.key: lease for lease in self.held()}
        if (taken := self.leases.get(key)) and taken != replacing:
            who = taken.holder if isinstance(taken.holder, str) else f"process {taken.holder.pid}"
            raise Taken(f"{key} is held by {who}")
        self.generation += 1
        expires_at = uptime_limit = None
        if seconds is not None and isinstance(holder, str):
            expires_at = time.time() + seconds  # a thread outlives a reboot, and uptime does not
        elif seconds is not None:
            uptime_limit = time.monotonic() + seconds
        self.leases[key] = Lease(key, holder, self.generation, expires_at, uptime_limit)
        return self.leases[key]

    def release(self, lease: Lease) -> None:
        """Let go, unless the key has since passed to a later generation."""
        if self.leases.get(lease.key) == lease:
            del self.leases[lease.key]


class Taken(Refused):
    """Somebody else holds the key."""


class Store(Protocol):
    def read(self) -> Book: ...

    def edit(self) -> AbstractContextManager[Book]:
        """The book, with every other editor shut out. It is kept unless the block raises."""


class FileStore:
    def __init__(self, kind: str) -> None:
        self._path = paths.jobs("leases", f"{kind}.json")
        self._fleeting = kind == "slots"  # nobody remembers a slot's generation

    def read(self) -> Book:
        return store.load(self._path, Book) or Book()

    def edit(self) -> AbstractContextManager[Book]:
        return store.editing(self._path, Book, expendable=self._fleeting)


def store_for(kind: str) -> Store:
    return FileStore(kind)
