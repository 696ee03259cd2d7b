"""Renewing the leases whose holders live on this machine, and moving local ones to etcd."""

from __future__ import annotations

import glob
import os

import msgspec

from fleettools.act import own, wakes
from fleettools.core import files, paths, settings
from fleettools.core.etcd import Done, Etcd
from fleettools.core.verdict import CouldNotLook
from fleettools.observe import owner, roster
from fleettools.records import lease, shared_lease
from fleettools.records import task as tasks
from fleettools.records.lease import FileStore, Lease
from fleettools.records.post import Letter
from fleettools.records.shared_lease import ALIVE, BOOKS, EtcdStore
from fleettools.records.task import Task, TaskState


class Outcome(msgspec.Struct):
    renewed: int = 0
    moved: list[str] = []
    lost: list[str] = []
    problems: list[str] = []


class Keeper:
    def __init__(self, wanted: settings.Hosts) -> None:
        self._wanted, self._etcd, self._done = wanted, Etcd(wanted), Outcome()
        fleet = roster.read()
        # Unknown is never dead, so one session that cannot be read keeps all renewed.
        self._is_blind = bool(fleet.record_problems) or any(
            x.problem and not x.record for x in fleet.sessions
        )
        self._threads = {*map(owner.thread_of, fleet.sessions), *fleet.conversations}

    def run(self) -> Outcome:
        found = self._etcd.transact([self._etcd.get(x, under=True) for x in (BOOKS, ALIVE)])
        ttl = self._etcd.lease(self._wanted.lease.seconds)
        for kind in (key.removeprefix(BOOKS) for key in found.read if key.startswith(BOOKS)):
            try:
                for held in shared_lease.book_in(found, kind).leases.values():
                    if not held.is_foreign and self._lives(kind, held):
                        self._done.renewed += self._renew(kind, held, found, ttl)
                    elif held.is_foreign and kind.startswith(lease.SLUGS):
                        self._stand_down(held)
            except CouldNotLook as error:
                self._done.problems.append(str(error))
        for kind in _local_kinds():
            try:
                self._move(kind)
            except CouldNotLook as error:
                self._done.problems.append(str(error))
        return self._done

    def _lives(self, kind: str, held: Lease) -> bool:
        """A claim ends when `red-main` says so, and a reservation when its time is up."""
        is_a_session = kind.startswith((lease.SLUGS, lease.BOARDS))
        return kind == lease.RED_MAIN or (
            is_a_session and (self._is_blind or held.holder in self._threads)
        )

    def _renew(self, kind: str, held: Lease, found: Done, ttl: str) -> bool:
        etcd, key, book = self._etcd, shared_lease.alive_key(kind, held), found.read[BOOKS + kind]
        if not held.has_lapsed:
            return etcd.transact(
                [etcd.put(key, b"", ttl)], [etcd.is_at(key, found.read[key].revision)]
            ).succeeded
        if kind.startswith(lease.BOARDS):  # its holder must assign it again, under a new generation
            return False
        # Writing the book again fails whoever is just taking it over.
        steps = [etcd.put(key, b"", ttl), etcd.put(BOOKS + kind, book.content)]
        return etcd.transact(steps, [etcd.is_at(BOOKS + kind, book.revision)]).succeeded

    def _stand_down(self, held: Lease) -> None:
        """Its task here is parked, so that it is told once and driven no more."""

        def at_work() -> Task | None:
            task = tasks.load(held.key)
            return (
                task
                if task and task.state is TaskState.ACTIVE and task.thread in self._threads
                else None
            )

        if at_work():
            with tasks.locked(held.key):
                if task := at_work():
                    text = f"The task {task.slug} now belongs to {owner.of(held)}. Stop work on it."
                    wakes.leave(
                        Letter(
                            thread=task.thread,
                            sid=task.sid,
                            text=text,
                            sender="fleet hosts",
                            wake=True,
                        )
                    )
                    own.set_state(
                        task, TaskState.AWAITING_HUMAN, "fleet hosts", "as another machine has it"
                    )
                    self._done.lost.append(f"{task.slug} ({lease.SLUGS})")

    def _move(self, kind: str) -> None:
        """Each keeps its generation, so that its holder's fence still passes."""
        local = FileStore(kind)
        with local.edit() as ours:
            for held in (each for each in ours.held() if self._lives(kind, each)):
                with EtcdStore(kind, self._wanted).edit() as book:
                    theirs = book.leases.setdefault(held.key, held)
                    book.generation = max(book.generation, ours.generation)
                outcome = self._done.moved if theirs.holder == held.holder else self._done.lost
                outcome.append(f"{held.key} ({kind.partition('/')[0]})")
            with files.trying("move", local.path):
                os.replace(local.path, f"{local.path}.moved")


def _local_kinds() -> list[str]:
    patterns = (f"{lease.SLUGS}/*.json", f"{lease.BOARDS}/*.json", f"{lease.RED_MAIN}.json")
    found = (name for each in patterns for name in glob.glob(each, root_dir=paths.jobs("leases")))
    return [name.removesuffix(".json") for name in found]
