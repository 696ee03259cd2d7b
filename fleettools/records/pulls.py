"""How `doctrine-pull` last fared with each checkout."""

from __future__ import annotations

import os
import zlib
from enum import StrEnum

from fleettools.core import paths, store
from fleettools.core.process import Identity

FRESH_FOR = 1800


class State(StrEnum):
    CURRENT = "CURRENT"
    ADVANCED = "ADVANCED"
    BEHIND_REFUSED = "BEHIND_REFUSED"
    RUNNING = "RUNNING"
    FAILED = "FAILED"
    HUNG = "HUNG"
    JOB_DEAD = "JOB_DEAD"


class Pull(store.Record):
    checkout: str
    state: State
    detail: str
    at: float
    process: Identity | None = None
    branch: str | None = None
    fetched_at: float | None = None


def resolved(checkout: str) -> str:
    return os.path.realpath(os.path.expanduser(checkout))


def path(checkout: str) -> str:
    name = f"{os.path.basename(checkout)}-{zlib.crc32(os.fsencode(checkout)):08x}.json"
    return paths.jobs("doctrine-pull", name)


def load(checkout: str) -> Pull | None:
    return store.load(path(checkout), Pull)


def save(pull: Pull) -> None:
    store.save(path(pull.checkout), pull)
