"""A task: one piece of work, named by its slug, in `jobs/tasks/SLUG/task.json`."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from enum import StrEnum

import msgspec

from fleettools.core import files, paths, plain, store
from fleettools.core.verdict import CouldNotLook, Refused, WrongUsage
from fleettools.records.session import SessionRecord

MOST_LINES = 5000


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
    """The UUID that its session started with."""
    thread: str
    started_at: float
    updated_at: float = 0
    drive: bool = False
    """Its session is to be woken whenever it is idle and the task is active."""
    epoch: int = 1
    superseded: list[str] = []
    """The threads that owned it before."""
    worktree: Worktree | None = None

    @property
    def own_worktree(self) -> Worktree | None:
        """None also for one that is only left over from the slug's earlier task."""
        tree = self.worktree
        return tree if tree and f"{self.cwd}/".startswith(f"{tree.path}/") else None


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
    return sorted(filter(is_slug, files.names(paths.jobs("tasks"))))


def load(slug: str) -> Task | None:
    task = store.load(path(slug), Task) if is_slug(slug) else None
    return task if task and task.slug == slug else None


def of_session(record: SessionRecord | None) -> Task | None:
    """None also when its slug has since gone to another session."""
    if not (record and record.task):
        return None
    if not (task := load(record.task)):
        raise CouldNotLook(f"its task, {record.task}, has no record")
    return task if task.thread == record.thread else None


def locked(slug: str) -> AbstractContextManager[None]:
    return files.locked(paths.jobs("tasks", ".locks", slug.lower()), timeout=90)


def save(task: Task) -> None:
    """Call with the task's lock held."""
    task.updated_at = time.time()
    store.save(path(task.slug), task)


def register(slug: str, author: str, epoch: int, text: str) -> None:
    """Add a line to the task's register. Call with its lock held."""
    line = {
        "format": plain.FORMAT,
        "at": time.time(),
        "author": author,
        "epoch": epoch,
        "text": text,
    }
    store.append_line(_register_path(slug), line, MOST_LINES)


def _register_path(slug: str) -> str:
    return paths.jobs("tasks", slug, "register.jsonl")


def discard(slug: str) -> None:
    files.remove(path(slug))
    files.remove(_register_path(slug))
    with suppress(OSError):
        os.rmdir(os.path.dirname(path(slug)))


def path(slug: str) -> str:
    return paths.jobs("tasks", slug, "task.json")
