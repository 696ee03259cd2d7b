"""Naming a task, changing it under its lock, and who may."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress

import click

from fleettools.core.verdict import CouldNotLook, Refused
from fleettools.observe import caller, owner
from fleettools.observe.roster import Session
from fleettools.records import task as tasks
from fleettools.records import terms
from fleettools.records.task import Task
from fleettools.records.terms import Contract, Phase


def _complete(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    return [slug for slug in tasks.slugs() if slug.startswith(typed)]


slug_argument = click.argument("slug", shell_complete=_complete)


def existing(slug: str) -> Task:
    if not (found := tasks.load(slug)):
        like = [other for other in tasks.slugs() if slug.lower() in other.lower()][:12]
        candidates = f"; candidates: {', '.join(like)}" if like else ""
        raise Refused(f"there is no task {slug!r}{candidates}")
    return found


class Edit:
    """A task in the hands of whoever is changing it."""

    def __init__(self, task: Task, by: Session | None, *, dry_run: bool, author: str = "") -> None:
        owner.check_not_superseded(task, by)
        if by and owner.thread_of(by) == task.thread:
            with suppress(CouldNotLook):  # its records are this machine's, and need no etcd
                owner.insist_it_has_not_moved(task)
        self.task, self.by, self.dry_run = task, by, dry_run
        self.author = author or caller.described(by)

    @property
    def by_its_worker(self) -> bool:
        return self.by is not None and owner.thread_of(self.by) == self.task.thread

    @property
    def contract(self) -> Contract:
        if not self.task.contract:
            raise Refused(f"{self.task.slug} has no contract; see fleet task register")
        return self.task.contract

    def insist_it_is_open(self) -> None:
        if not self.task.is_open:
            raise Refused(f"{self.task.slug} is {self.task.state}; see fleet task retask")

    def insist_on_its_worker(self, what: str) -> None:
        """A person, or a worker that is no session, will do too."""
        if self.by and self.task.thread and not self.by_its_worker:
            raise Refused(f"{what} is for the session of {self.task.slug}, {self.task.sid}")

    def insist_on_another(self, what: str) -> None:
        if self.by_its_worker:
            raise Refused(f"{what} is not for a task's own worker; ask its parent or a person")

    def keep_it_at_work(self) -> None:
        """A new attempt of a task that has its session is that session's at once."""
        if self.task.contract and self.task.thread:
            self.task.contract.reach(Phase.DISPATCHED)
            if not self.dry_run:
                terms.renew(self.task.slug)

    def note(self, text: str) -> None:
        if not self.dry_run:
            tasks.register(self.task.slug, self.author, self.task.epoch, text)

    def commit(self, text: str) -> None:
        """Save it, and say in its register what has changed."""
        if not self.dry_run:
            tasks.save(self.task)
        self.note(text)

    def said(self, outcome: str) -> str:
        return f"OK {self.task.slug} {'would be' if self.dry_run else 'is'} {outcome}"


@contextmanager
def editing(slug: str, *, dry_run: bool = False) -> Iterator[Edit]:
    by = caller.session()
    existing(slug)  # before a lock is made for it
    with nullcontext() if dry_run else tasks.locked(slug):
        yield Edit(existing(slug), by, dry_run=dry_run)
