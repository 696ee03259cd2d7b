"""Which files are durable, and their copies in the repository. Only what is named here travels."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from fleettools.core import files, paths, scrub, store
from fleettools.core.verdict import CouldNotLook
from fleettools.records import result
from fleettools.records import task as tasks
from fleettools.records.task import Task

RECORD = "task.json"
NAMES = (tasks.REGISTER, result.NAME, tasks.HAND_OVER, RECORD)
"""The record is last, so that a task is there only once all of it is."""
_SHAPES: dict[str, type[store.Record]] = {
    RECORD: Task,
    result.NAME: result.Result,
    tasks.REGISTER: tasks.Entry,
}
_FREE_TEXT = ("goal", "target", "check", "detail", "text")


def repository(*parts: str) -> str:
    return paths.home("fleet-state", *parts)


def is_durable(path: str) -> bool:
    """Of a path in the repository."""
    top, _, rest = path.partition("/")
    slug, _, name = rest.partition("/")
    return top == "tasks" and tasks.is_slug(slug) and name in NAMES


class Copy(NamedTuple):
    path: str
    content: bytes
    is_whole: bool
    """Nothing was left out of it."""
    written_at: int
    """Its original's time, which it is given so that an unchanged one need not be read again."""


def due(slug: str) -> Iterator[Copy]:
    """The copies of those of a task's files that have been written since their last."""
    for name in NAMES:
        path, copy = tasks.path(slug, name), repository("tasks", slug, name)
        if (at := _written_at(path)) in (None, _written_at(copy)) or (
            content := files.read(path)
        ) is None:
            continue
        if shape := _SHAPES.get(name):  # a damaged one must not replace a good copy
            for record in content.splitlines() if name == tasks.REGISTER else [content]:
                store.decode(record, shape, path)
        cleaned = _without_secrets(content, path)
        yield Copy(copy, cleaned, cleaned == content, at or 0)


def _written_at(path: str) -> int | None:
    try:
        return os.lstat(path).st_mtime_ns
    except FileNotFoundError:
        return None
    except OSError as error:
        raise CouldNotLook(f"cannot read {path}: {error.strerror}") from error


def _without_secrets(content: bytes, path: str) -> bytes:
    text = files.decode(content, path)
    if path.endswith(".md"):
        return scrub.redact(text).encode()

    def clean(field: re.Match[str]) -> str:
        value = store.parse(field[2], str, path)
        return field[0] if (safe := scrub.redact(value)) == value else field[1] + json.dumps(safe)

    return re.sub(rf'("(?:{"|".join(_FREE_TEXT)})": ?)("(?:[^"\\]|\\.)*+")', clean, text).encode()
