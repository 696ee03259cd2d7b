"""Each item's status, from its pull requests. What the file says of that is never read."""

from __future__ import annotations

from enum import StrEnum
from typing import NamedTuple

from fleettools.core import words
from fleettools.core.github_names import PullName
from fleettools.observe.github import standings
from fleettools.observe.github.standings import Standing
from fleettools.records.board.model import Board, Item

MOST_LINES = 50


class Status(StrEnum):
    OPEN = "open"
    BLOCKED = "blocked"
    IN_REVIEW = "in-review"
    REJECTED = "rejected"
    DONE = "done"
    CANCELLED = "cancelled"
    UNKNOWN = "unknown"


TERMINAL = (Status.DONE, Status.CANCELLED)


class Derived(NamedTuple):
    statuses: dict[str, Status]
    pulls: dict[PullName, Standing]
    problems: list[str]

    def having(self, *wanted: Status) -> list[str]:
        return [item for item, status in self.statuses.items() if status in wanted]

    @property
    def total(self) -> int:
        return len(self.statuses) - len(self.having(Status.CANCELLED))


def derive(board: Board) -> Derived:
    live = (item for item in board.items.values() if not item.is_cancelled)
    pulls, problems = standings.of(name for item in live for name in item.prs)
    statuses = {item.id: _own(item, pulls) for item in board.items.values()}
    for item in board.items.values():
        if statuses[item.id] is Status.OPEN and any(
            statuses[x] not in TERMINAL for x in item.depends_on
        ):
            statuses[item.id] = Status.BLOCKED
    return Derived(statuses, pulls, problems)


def _own(item: Item, pulls: dict[PullName, Standing]) -> Status:
    if item.is_cancelled:
        return Status.CANCELLED
    found = {pulls.get(name) for name in item.prs}
    if None in found:
        return Status.UNKNOWN
    if Standing.CLOSED in found:
        return Status.REJECTED
    if found == {Standing.MERGED}:
        return Status.DONE
    return Status.IN_REVIEW if found else Status.OPEN


def listing(lines: list[str]) -> list[str]:
    more = [f"and {len(lines) - MOST_LINES} more; see --json"] if len(lines) > MOST_LINES else []
    return [words.one_line(line)[:200] for line in lines[:MOST_LINES]] + more
