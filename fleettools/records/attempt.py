"""A message that is about to be written to a session, or was and has not been seen to arrive."""

from __future__ import annotations

import hashlib
import os
import time

from fleettools.core import files, paths, store
from fleettools.core.process import Identity

KEEP = 3600
"""Seconds for which the same text to the same session is a retry, and not a new message."""


class Attempt(store.Record):
    id: str
    sid: str
    receiver: Identity
    offset: int
    """The transcript's length beforehand: the message can only appear after it."""
    at: float


def _path(sid: str, text: str) -> str:
    digest = hashlib.sha256(text.encode()).hexdigest()[:16]
    return paths.jobs("msg", "unconfirmed", f"{sid}-{digest}.json")


def load(sid: str, text: str) -> Attempt | None:
    attempt = store.load(_path(sid, text), Attempt)
    return attempt if attempt and time.time() - attempt.at < KEEP else None


def save(attempt: Attempt, text: str) -> None:
    path = _path(attempt.sid, text)
    files.prune(os.path.dirname(path), KEEP)
    store.save(path, attempt)


def settle(sid: str, text: str) -> None:
    files.remove(_path(sid, text))


def any_for(sid: str) -> bool:
    """Whether a message to this session may still be on its way."""
    folder = paths.jobs("msg", "unconfirmed")
    files.prune(folder, KEEP)
    return any(name.startswith(sid) for name in files.names(folder))
