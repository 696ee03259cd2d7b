"""No two open tasks own the same path."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager

from fleettools.core import files, given, paths, programs
from fleettools.core.verdict import CouldNotLook, Refused
from fleettools.records import task as tasks
from fleettools.records.task import Task


def resolved(written: str) -> str:
    """All but its last name, so that a result which is itself a link can still be told."""
    path = os.path.join(os.getcwd(), os.path.expanduser(given.text(written, "a path", 4096)))
    parent, name = os.path.split(path)
    return os.path.normpath(os.path.join(os.path.realpath(parent), name))


def _held_by(task: Task) -> dict[str, str]:
    """Each path as it is compared, and as it is shown."""

    def key(path: str) -> str:
        real = os.path.join(os.path.realpath(path), "")
        return unicodedata.normalize("NFC", real).casefold() if programs.on_a_mac() else real

    held = [*task.contract.owned, *task.contract.results] if task.contract else []
    return {key(path): path for path in held}


@contextmanager
def claiming(task: Task) -> Iterator[None]:
    """Raises unless its paths are free. They stay so for the block, which is to save it."""
    if not (wanted := _held_by(task)):
        yield
        return
    with files.locked(paths.jobs("tasks", ".locks", ".paths"), timeout=120):
        everything, problems = tasks.load_all()
        for other in (each for each in everything if each.is_open and each.slug != task.slug):
            for theirs, shown in _held_by(other).items():
                for ours, path in wanted.items():
                    if ours.startswith(theirs) or theirs.startswith(ours):
                        text = f"{path} overlaps {shown}, which the open task {other.slug} owns"
                        raise Refused(text, conflict=other.slug)
        if problems:
            raise CouldNotLook(f"a task that cannot be read may own those paths: {problems[0]}")
        yield
