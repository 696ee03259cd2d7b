"""The lease store on etcd, for what has one owner across machines.

A book is one key, changed by compare-and-swap. Each lease in it has a second key, which lasts only
while its host renews it: that is all that another machine can know of its holder's life.
"""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

import msgspec

from fleettools.core import clock, files, paths, settings, store
from fleettools.core.etcd import Done, Etcd, Step
from fleettools.core.verdict import CouldNotLook
from fleettools.records.lease import Book, Lease

BOOKS, ALIVE, TURNS = "books/", "alive/", "turns/"
TURN_LASTS = 10
"""Seconds for which an editor keeps the others waiting. They only save each other's swaps so."""


class _Id(store.Record):
    id: str = ""


@cache
def this_host() -> str:
    """Its name, which can change or be another's too, and then an id that is its own."""
    path = paths.jobs("hosts", "id.json")
    if not (own := store.load(path, _Id)):
        with store.editing(path, _Id) as own:
            own.id = own.id or os.urandom(8).hex()
    return f"{os.uname().nodename} {own.id}"


class EtcdStore:
    def __init__(self, kind: str, wanted: settings.Hosts) -> None:
        self._kind, self._etcd, self._lasts = kind, Etcd(wanted), wanted.lease.seconds
        self._key = BOOKS + kind

    def read(self) -> Book:
        return book_in(self._etcd.transact(self._reading()), self._kind)

    @contextmanager
    def edit(self) -> Iterator[Book]:
        with self._turn() as found:
            book = book_in(found, self._kind)
            before, stored = dict(book.leases), found.read.get(self._key)
            book.generation = max(book.generation, found.revision)  # and so above every earlier one
            yield book
            if book.leases != before:
                self._swap(book, before, stored.revision if stored else 0)

    def _reading(self) -> list[Step]:
        return [self._etcd.get(self._key), self._etcd.get(f"{ALIVE}{self._kind}/", under=True)]

    @contextmanager
    def _turn(self) -> Iterator[Done]:
        etcd, key, mark = self._etcd, TURNS + self._kind, os.urandom(8)
        for _ in clock.ticks(files.LOCK_TIMEOUT, every=0.05):
            if (holder := etcd.transact([etcd.get(key)]).read.get(key)) and holder.content != mark:
                continue
            lease = etcd.lease(TURN_LASTS)
            steps = [etcd.put(key, mark, lease), *self._reading()]
            if (
                found := etcd.transact(steps, [etcd.is_at(key, holder.revision if holder else 0)])
            ).succeeded:
                try:
                    yield found
                finally:
                    with suppress(CouldNotLook):  # it runs out by itself
                        etcd.revoke(lease)
                return
        raise CouldNotLook(
            f"another process has held {self._kind} in etcd for {files.LOCK_TIMEOUT:g}s"
        )

    def _swap(self, book: Book, before: dict[str, Lease], revision: int) -> None:
        etcd, steps = self._etcd, []
        for key, lease in book.leases.items():
            if lease != before.get(key):
                book.leases[key] = msgspec.structs.replace(lease, host=this_host())
                seconds = (
                    lease.uptime_limit - time.monotonic() if lease.uptime_limit else self._lasts
                )
                steps.append(etcd.put(alive_key(self._kind, lease), b"", etcd.lease(seconds)))
        # Each writer judges these for itself, on reading.
        bare = {
            k: msgspec.structs.replace(x, is_foreign=False, has_lapsed=False)
            for k, x in book.leases.items()
        }
        content = msgspec.json.encode(Book(generation=book.generation, leases=bare))
        steps.append(etcd.put(self._key, content) if bare else etcd.delete(self._key))
        done = etcd.transact(steps, [etcd.is_at(self._key, revision)], [etcd.get(self._key)])
        now = done.read.get(self._key)
        # Sent to a second member after a timeout, it fails because it has succeeded.
        if not done.succeeded and (now.content if now else None) != (content if bare else None):
            raise CouldNotLook(
                f"{self._kind} was changed in etcd meanwhile; nothing was written, so try again"
            )


def alive_key(kind: str, lease: Lease) -> str:
    return f"{ALIVE}{kind}/{lease.key}/{lease.generation}"


def book_in(found: Done, kind: str) -> Book:
    if not (stored := found.read.get(BOOKS + kind)):
        return Book()
    book, own_id = store.decode(stored.content, Book, f"{kind} in etcd"), this_host().split()[-1]
    for key, lease in book.leases.items():
        is_foreign, has_lapsed = (
            lease.host.split()[-1:] != [own_id],
            alive_key(kind, lease) not in found.read,
        )
        book.leases[key] = msgspec.structs.replace(
            lease, is_foreign=is_foreign, has_lapsed=has_lapsed
        )
    return book
