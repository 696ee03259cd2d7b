"""A message that is about to be written to a session, or was and has not been seen to arrive."""

from __future__ import annotations

import os
from typing import Protocol

from fleettools.core import files, paths, store
from fleettools.core.process import Identity

KEEP = 3600
"""Seconds for which the same text to the same session is a retry, and not a new message."""


class Attempt(store.Record):
    id: str
    sid: str
    cwd: str
    receiver: Identity
    offset: int
    """The transcript's length beforehand: the message can only appear after it."""
    at: float
    writer: Identity
    written: bool = False


class Journal(Protocol):
    """Where one message's attempt is kept, so that whoever tries next knows of it."""

    def load(self) -> Attempt | None: ...

    def save(self, attempt: Attempt | None) -> None: ...


class ByText:
    """The journal of a message that is kept nowhere else."""

    def __init__(self, sid: str, text: str) -> None:
        import hashlib

        digest = hashlib.sha256(text.encode()).hexdigest()[:16]
        self._path = paths.jobs("msg", "unconfirmed", f"{sid}-{digest}.json")

    def load(self) -> Attempt | None:
        files.prune(os.path.dirname(self._path), KEEP)
        return store.load(self._path, Attempt)

    def save(self, attempt: Attempt | None) -> None:
        if attempt:
            store.save(self._path, attempt)
        else:
            files.remove(self._path)


def any_for(sid: str) -> bool:
    """Whether a message to this session may still be on its way."""
    folder = paths.jobs("msg", "unconfirmed")
    files.prune(folder, KEEP)
    return any(name.startswith(sid) for name in files.names(folder))
