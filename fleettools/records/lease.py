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

    def holds(self, now: float) -> bool:
        in_time = self.expires_at is None or now < self.expires_at
        return in_time and (isinstance(self.holder, str) or self.holder.alive())


class Book(store.Record):
    """All the leases of one kind."""

    generation: int = 0
    leases: dict[str, Lease] = msgspec.field(default_factory=dict)

    def held(self) -> list[Lease]:
        now = time.time()
        return [lease for lease in self.leases.values() if lease.holds(now)]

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
        expires_at = None if seconds is None else time.time() + seconds
        self.leases[key] = Lease(key, holder, self.generation, expires_at)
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
