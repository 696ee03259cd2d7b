"""A block: a question that holds up a task. Answered, applied and verified are three facts."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum

import msgspec

from fleettools.core import files, paths, store, words
from fleettools.core.verdict import Refused
from fleettools.records.markers import Markers

TOOL = "blocked"
KEEP = 400 * 86400
RESERVED = Markers(TOOL, "reserved")
"""Digests of questions that are a person's, so that raising one again does not change that."""


class Kind(StrEnum):
    PERSON = "person"
    SESSION = "session"
    MODEL = "model"


class Fact(msgspec.Struct, frozen=True):
    text: str
    kind: Kind
    by: str
    at: float
    source: str | None = None
    """For a ruling, its receipt. For a verification, the revision."""


class Block(store.Record, kw_only=True):
    id: str
    task: str | None
    thread: str
    sid: str
    """With `thread`, its raiser. Where it has a task, that task's owner comes first."""
    raised_by: str
    raised_at: float
    question: str
    options: list[str]
    recommendation: str
    reserved: str | None
    """Why only a person can answer it."""
    answer: Fact | None = None
    needs: Fact | None = None
    """The capability for lack of which its answer cannot be applied."""
    applied: Fact | None = None
    verified: Fact | None = None
    withdrawn: Fact | None = None
    holds_task: bool = False
    """Its task was parked for it, and has yet to be let go."""
    person_told: bool = False
    tried_at: float | None = None
    """When it was last put to the models."""
    told_thread: str | None = None
    told_at: float = 0
    reminders: int = 0
    sending: str | None = None
    """The latest letter about it, which may still be staged."""

    @property
    def is_waiting(self) -> bool:
        return not (self.answer or self.withdrawn)

    @property
    def is_over(self) -> bool:
        return bool(self.applied or self.withdrawn)

    @property
    def state(self) -> str:
        facts = ("withdrawn", "verified", "applied", "needs", "answer")
        latest = next((name for name in facts if getattr(self, name)), "open")
        return {"answer": "answered", "needs": "cannot be applied"}.get(latest, latest)

    @property
    def digest(self) -> str:
        return words.digest(self.task or self.thread, re.findall(r"\w+", self.question.casefold()))

    @property
    def label(self) -> str:
        return self.task or self.sid

    def __str__(self) -> str:
        """Whoever answered is named, so that no later session takes a guess for a person's word."""
        if not self.answer:
            return f"The block {self.id} has no answer yet. Its question: {self.question}"
        who = "a person" if self.answer.kind is Kind.PERSON else f"{self.answer.by}, and no person,"
        return (
            f"The block {self.id} asked: {self.question}\n"
            f"It was {who} who answered: {self.answer.text}\n"
            f"Apply that. Then: fleet blocked applied {self.id} --evidence TEXT --revision HEAD\n"
            f"If you lack the means to: fleet blocked needs {self.id} CAPABILITY"
        )


def _path(folder: str, id_: str = "") -> str:
    return paths.jobs(TOOL, folder, id_ and f"{id_}.json")


def any_was_raised() -> bool:
    return os.path.isdir(_path("open"))


def new_id() -> str:
    while load(id_ := os.urandom(3).hex()):
        pass
    return id_


def load(id_: str) -> Block | None:
    if not re.fullmatch("[0-9a-f]{6}", id_ := id_.strip().lower()):
        return None
    return store.load(_path("open", id_), Block) or store.load(_path("closed", id_), Block)


def existing(id_: str) -> Block:
    if not (block := load(id_)):
        raise Refused(f"there is no block {id_!r}; see fleet blocked list")
    return block


def load_all(*, closed: bool = False) -> tuple[list[Block], list[str]]:
    """The oldest first, and any problems."""
    found, problems = store.load_all(_path("closed" if closed else "open").rstrip("/"), Block)
    return sorted(found, key=lambda block: block.raised_at), problems


def of(task: str | None, thread: str) -> list[Block]:
    """Those of one task or session that are not over, as far as they can be read."""
    return [
        x
        for x in load_all()[0]
        if (x.task == task if x.task else x.thread == thread) and not x.is_over
    ]


def save(block: Block) -> None:
    """Call with the lock held."""
    is_closed = block.is_over and not block.holds_task
    if is_closed and not os.path.exists(_path("open", block.id)):
        store.save(_path("closed", block.id), block)
        return
    store.save(_path("open", block.id), block)
    if is_closed:
        files.make_folder(_path("closed").rstrip("/"))
        with files.trying("move", _path("open", block.id)):
            os.replace(_path("open", block.id), _path("closed", block.id))


@contextmanager
def locked() -> Iterator[None]:
    """A task's lock may be held around this one, and never taken within it."""
    with files.locked(paths.jobs(TOOL, "lock")):
        yield


@contextmanager
def editing(id_: str) -> Iterator[Block]:
    with locked():
        before = msgspec.json.encode(block := existing(id_))
        yield block
        if msgspec.json.encode(block) != before:
            save(block)


def prune() -> None:
    for folder in (_path("closed"), paths.jobs(TOOL, "reserved"), paths.jobs("decide", "receipts")):
        files.prune(folder, KEEP)
