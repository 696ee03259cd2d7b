"""A session's open work: an active task, and the files in its queue."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress

import msgspec

from fleettools.core import files, words
from fleettools.core.verdict import CouldNotLook
from fleettools.observe import roster
from fleettools.observe.roster import Session
from fleettools.records import task as tasks
from fleettools.records.session import SessionRecord
from fleettools.records.task import Task, TaskState


class OpenWork(msgspec.Struct, frozen=True):
    task: Task | None
    queue: str | None
    queued: list[str]

    def __bool__(self) -> bool:
        return bool(self.task or self.queued)

    @property
    def fingerprint(self) -> str:
        return words.digest(self.task and self.task.slug, self.queued)

    def __str__(self) -> str:
        task = [f"the task {self.task.slug} is active"] if self.task else []
        return "; ".join(task + ([holding(self.queue, self.queued)] if self.queued else []))


def of(record: SessionRecord | None, queue: str | None) -> OpenWork:
    task = tasks.of_session(record)
    active = task if task and task.state is TaskState.ACTIVE else None
    return OpenWork(active, queue, queued(queue) if queue else [])


def tasks_of(sessions: Iterable[Session]) -> list[Task]:
    """Those that can be read."""
    found: list[Task] = []
    for session in sessions:
        with suppress(CouldNotLook):
            found += filter(None, [tasks.of_session(session.lineage)])
    return found


def queued(queue: str) -> list[str]:
    """Its files. Hidden ones and folders, such as one for finished items, are no work."""
    if not os.path.lexists(queue):  # cleared away with its last file
        return []
    with files.trying("list the queue", queue), os.scandir(queue) as entries:
        return sorted(e.name for e in entries if not e.name.startswith(".") and not e.is_dir())


def holding(queue: str | None, names: list[str]) -> str:
    if not names:
        return words.one_line(f"{queue} is empty")
    return words.one_line(f"{queue} holds {words.count(len(names), 'file')}: {words.some(names)}")


def all_for_busy_sessions(names: list[str], own_sid: str | None) -> bool:
    """A file whose name starts with a UUID is for that session, and must wait out its turn."""
    targets = {name[:36].lower() for name in names}
    if not targets or own_sid in targets or not all(map(tasks.is_uuid, targets)):
        return False
    busy = [s for s in roster.read().sessions if s.entry and s.entry.status in ("busy", "waiting")]
    return targets <= {sid for s in busy for sid in (s.lineage.sids if s.lineage else [s.sid])}
