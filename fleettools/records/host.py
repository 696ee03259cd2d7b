"""What `host-headroom` measured: the latest sample, and a day of earlier ones for the trend."""

from __future__ import annotations

from enum import StrEnum

import msgspec

from fleettools.core import paths, store

KEEP = 86400
MOST_SAMPLES = 1500
STALE_AFTER = 600


class Level(StrEnum):
    OK = "OK"
    PRESSURE = "PRESSURE"
    DANGER = "DANGER"


class Memory(msgspec.Struct, frozen=True):
    """Sizes are in bytes."""

    total: int
    free: int
    """Free pages on a Mac. On Linux, what is available without swapping."""
    swap: int
    compressor: int | None = None
    """None on Linux, which is judged by its own rule."""
    stall_some: float | None = None
    stall_full: float | None = None
    """The percentage of the last minute for which some, or all, tasks waited for memory."""


class Sample(msgspec.Struct, frozen=True):
    at: float
    memory: Memory
    sessions: int | None


class Snapshot(store.Record, kw_only=True):
    at: float
    state: Level
    reasons: list[str]
    memory: Memory
    claude_bytes: int | None
    sessions: int | None
    eldest_sid: str | None
    eldest_hours: float | None
    hours_to_danger: float | None


class History(store.Record):
    samples: list[Sample] = []


def snapshot() -> Snapshot | None:
    return store.load(paths.jobs("host", "snapshot.json"), Snapshot)


def history() -> list[Sample]:
    return (store.load(paths.jobs("host", "history.json"), History) or History()).samples


def save(latest: Snapshot) -> None:
    store.save(paths.jobs("host", "snapshot.json"), latest)


def remember(sample: Sample) -> list[Sample]:
    """The history, with this sample as its last."""
    with store.editing(paths.jobs("host", "history.json"), History, expendable=True) as kept:
        earlier = [each for each in kept.samples if 0 <= sample.at - each.at < KEEP]
        kept.samples = [*earlier, sample][-MOST_SAMPLES:]
    return kept.samples
