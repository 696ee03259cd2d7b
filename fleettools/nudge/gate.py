"""The Stop gate's files and its rule.

The marker is written only when the gate is armed, so removing it always releases the gate. What
the hook counts is in a second file, which means nothing without the marker.
"""

from __future__ import annotations

from enum import Enum

import msgspec

from fleettools.core import files, paths, store, words
from fleettools.core.verdict import CouldNotLook
from fleettools.observe import work
from fleettools.records import result
from fleettools.records import task as tasks

MOST_BLOCKS = 6
NO_PROGRESS_FOR = 25 * 60
DEADLINE = 180 * 60


class Marker(store.Record):
    thread: str
    sid: str
    queue: str
    armed_at: float
    task: str | None = None
    """With this in place of a queue, what is left is the task's checks that have yet to pass."""

    def left(self) -> list[str]:
        if not self.task:
            return work.queued(self.queue)
        if not (task := tasks.load(self.task)):
            raise CouldNotLook(f"there is no task {self.task}")
        return result.unmet(task) if task.is_open else []

    def holding(self, left: list[str]) -> str:
        if not self.task:
            return work.holding(self.queue, left)
        return f"{self.task} has {words.count(len(left), 'check')} to pass: {words.some(left)}"


class Progress(store.Record):
    armed_at: float
    """That of the marker that this belongs to."""
    queued: list[str]
    moved_at: float
    blocks: int = 0
    released: str | None = None
    """Why the latest stop was let through with files in the queue."""


class Ruling(Enum):
    PASS = "the queue is empty"
    BLOCK = "the stop is refused"
    RELEASE = "this stop is let through"
    END = "this stop is let through, and the gate is disarmed"


def rule(
    marker: Marker, before: Progress, queued: list[str], excuse: str | None, now: float
) -> tuple[Ruling, Progress]:
    """`excuse` says why nothing can be done inside this turn, if that is so."""
    # Only a file that has left is progress: one that arrives is not, and nor is a tool call.
    moved = not before.queued or bool(set(before.queued) - set(queued))
    after = Progress(marker.armed_at, queued, now if moved else before.moved_at)
    after.blocks = 0 if moved else before.blocks
    if not queued:
        return Ruling.PASS, after
    limits = {
        f"{DEADLINE // 60} minutes have passed since it was armed": now - marker.armed_at
        >= DEADLINE,
        f"no progress for {NO_PROGRESS_FOR // 60} minutes": now - after.moved_at >= NO_PROGRESS_FOR,
        f"no progress after {MOST_BLOCKS} blocks": after.blocks >= MOST_BLOCKS,
    }
    if passed := next((why for why, is_past in limits.items() if is_past), None):
        return Ruling.END, msgspec.structs.replace(after, released=passed)
    if excuse:
        return Ruling.RELEASE, msgspec.structs.replace(after, released=excuse)
    return Ruling.BLOCK, msgspec.structs.replace(after, blocks=after.blocks + 1)


def marker_path(thread: str) -> str:
    return paths.jobs("drive-gate", "armed", f"{thread}.json")


def progress_path(thread: str) -> str:
    return paths.jobs("drive-gate", "progress", f"{thread}.json")


def arm(marker: Marker, queued: list[str]) -> None:
    files.prune(paths.jobs("drive-gate", "progress"), 7 * 86400)
    files.prune(paths.jobs("drive-gate", "armed"), 7 * 86400)
    store.save(progress_path(marker.thread), Progress(marker.armed_at, queued, marker.armed_at))
    store.save(marker_path(marker.thread), marker)


def progress_of(marker: Marker) -> Progress:
    found = store.load(progress_path(marker.thread), Progress)
    if found and found.armed_at == marker.armed_at:
        return found
    return Progress(marker.armed_at, [], marker.armed_at)
