"""Leases: one holder for a key at a time, until it lets go, dies or runs out of time."""

from __future__ import annotations

import time
from contextlib import AbstractContextManager
from typing import Protocol

import msgspec

from fleettools.core import paths, settings, store
from fleettools.core.process import Identity
from fleettools.core.verdict import Refused

SLUGS, BOARDS, RED_MAIN, ACCOUNTS = SHARED = ("slugs", "boards", "red-main", "accounts")
"""The kinds that are on etcd, if there is one. The cap's slots and contracts never are."""


class Lease(msgspec.Struct, frozen=True, omit_defaults=True):
    key: str
    holder: Identity | str
    """A process, or a session's thread. A thread holds until it lets go or is replaced."""
    generation: int
    """Higher than that of every earlier lease of its kind, so that a stale holder can be told."""
    expires_at: float | None
    uptime_limit: float | None = None
    """In place of that, for a process. No setting of the clock moves it."""

    host: str = ""
    is_foreign: bool = False
    has_lapsed: bool = False
    """Its host has not renewed it in time. These three are only for one on etcd."""

    def holds(self) -> bool:
        if self.is_foreign and not isinstance(
            self.holder, str
        ):  # neither it nor its uptime is ours
            return not self.has_lapsed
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
        self.path = paths.jobs("leases", f"{kind}.json")
        self._fleeting = kind == "slots"  # nobody remembers a slot's generation

    def read(self) -> Book:
        return store.load(self.path, Book) or Book()

    def edit(self) -> AbstractContextManager[Book]:
        return store.editing(self.path, Book, expendable=self._fleeting)


def store_for(kind: str) -> Store:
    if kind.partition("/")[0] in SHARED and (wanted := sharing()):
        from fleettools.records.shared_lease import EtcdStore

        return EtcdStore(kind, wanted)
    return FileStore(kind)


def sharing() -> settings.Hosts | None:
    """The settings, if they name an etcd."""
    wanted = settings.load(settings.Hosts) if settings.mentions("etcd") else None
    return wanted if wanted and wanted.etcd else None
