"""A task: one piece of work, named by its slug, in `jobs/tasks/SLUG/task.json`."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Container, Iterable
from contextlib import AbstractContextManager, suppress
from enum import StrEnum

import msgspec

from fleettools.core import files, paths, store
from fleettools.core.verdict import CouldNotLook, Refused, WrongUsage
from fleettools.records.session import SessionRecord
from fleettools.records.terms import Acceptance, Check, Contract, Phase

MOST_LINES = 5000
REGISTER, HAND_OVER = "register.jsonl", "handover.md"


class TaskState(StrEnum):
    ACTIVE = "active"
    AWAITING_HUMAN = "awaiting-human"
    DONE = "done"
    ABANDONED = "abandoned"


class Worktree(msgspec.Struct, frozen=True):
    path: str
    repository: str
    branch: str
    base: str
    """What it was branched from: a branch's name where there is one."""
    base_commit: str


class Task(store.Record):
    slug: str
    state: TaskState
    goal: str | None
    cwd: str
    sid: str
    """The UUID that its session started with. This and `thread` are empty until it has one."""
    thread: str
    started_at: float
    updated_at: float = 0
    drive: bool = False
    """Its session is to be woken whenever it is idle and the task is active."""
    epoch: int = 1
    superseded: list[str] = []
    """The threads that owned it before."""
    worktree: Worktree | None = None
    contract: Contract | None = None
    acceptance: Acceptance | None = None
    verified_at: float | None = None
    """When it was closed on evidence, and not on somebody's word."""

    @property
    def is_open(self) -> bool:
        return self.state in (TaskState.ACTIVE, TaskState.AWAITING_HUMAN)

    @property
    def checks(self) -> list[Check]:
        return self.acceptance.checks if self.acceptance else []

    @property
    def results(self) -> list[str]:
        return self.contract.results if self.contract else []

    def is_lost(self, leased: Container[str]) -> bool:
        under_way = self.contract is not None and self.contract.phase.under_way
        return self.is_open and under_way and self.slug not in leased

    @property
    def has_criterion(self) -> bool:
        return bool(self.checks or self.results)

    @property
    def awaits_its_parent(self) -> bool:
        """It owes results, and has no check but what its own worker has chosen."""
        return bool(self.results) and all(check.own for check in self.checks)

    @property
    def dispatched_at(self) -> float | None:
        return self.contract.reached.get(Phase.DISPATCHED) if self.contract else self.started_at

    @property
    def own_worktree(self) -> Worktree | None:
        """None also for one that is only left over from the slug's earlier task."""
        tree = self.worktree
        return tree if tree and f"{self.cwd}/".startswith(f"{tree.path}/") else None


class Entry(store.Record):
    """A line of a task's register."""

    at: float
    author: str
    epoch: int
    text: str


def is_uuid(text: str) -> bool:
    return bool(re.fullmatch(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}", text))


def is_slug(text: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}", text)) and not is_uuid(text)


def check_name(name: str, what: str, others: Iterable[str]) -> None:
    """For whatever becomes a folder's name: a slug, an item or a lane."""
    if not is_slug(name):
        raise WrongUsage(
            f"{name!r} is not {what}: use up to 64 letters, digits, dots, dashes and underscores,"
            " starting with a letter or digit, and not a UUID"
        )
    # On a Mac these would be one folder.
    if twins := [other for other in others if other != name and other.lower() == name.lower()]:
        raise Refused(f"{name} differs from {twins[0]} only by letter case")


def check_new_slug(slug: str) -> None:
    check_name(slug, "a slug", files.names(paths.jobs("tasks")))


def slugs() -> list[str]:
    """A file that somebody has left among the folders is no task."""
    with files.trying("list", folder := paths.jobs("tasks")), suppress(FileNotFoundError):
        return sorted(
            each.name for each in os.scandir(folder) if not each.is_file() and is_slug(each.name)
        )
    return []


def load(slug: str) -> Task | None:
    task = store.load(path(slug), Task) if is_slug(slug) else None
    return task if task and task.slug == slug else None


def load_all() -> tuple[list[Task], list[str]]:
    """Every task that can be read, and what is wrong with each of the others."""
    found, problems = [], []
    for slug in slugs():
        try:
            if (task := store.load(path(slug), Task)) and task.slug == slug:
                found.append(task)
        except CouldNotLook as error:
            problems.append(str(error))
    return found, problems


def of_session(record: SessionRecord | None) -> Task | None:
    """None also when its slug has since gone to another session."""
    if not (record and record.task):
        return None
    if not (task := load(record.task)):
        raise CouldNotLook(f"its task, {record.task}, has no record")
    return task if task.thread == record.thread else None


def locked(slug: str, timeout: float = 90) -> AbstractContextManager[None]:
    return files.locked(paths.jobs("tasks", ".locks", slug.lower()), timeout)


def save(task: Task) -> None:
    """Call with the task's lock held."""
    task.updated_at = time.time()
    store.save(path(task.slug), task)


def register(slug: str, author: str, epoch: int, text: str) -> None:
    """Add a line to the task's register. Call with its lock held."""
    store.append_line(_register_path(slug), Entry(time.time(), author, epoch, text), MOST_LINES)


def entries(slug: str) -> list[Entry]:
    lines = (files.read(_register_path(slug)) or b"").splitlines()
    return [store.decode(line, Entry, _register_path(slug)) for line in lines if line.strip()]


def _register_path(slug: str) -> str:
    return path(slug, REGISTER)


def discard(slug: str) -> None:
    files.remove(path(slug))
    files.remove(_register_path(slug))
    with suppress(OSError):
        os.rmdir(os.path.dirname(path(slug)))


def path(slug: str, name: str = "task.json") -> str:
    return paths.jobs("tasks", slug, name)
