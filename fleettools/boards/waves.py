"""Which items can be worked on at once. It is pure. Sets of items, and of waves, are bit masks."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from fleettools.core.verdict import Refused
from fleettools.records.board.model import Item

PARALLEL, CONFLICTING, UNKNOWN = "parallel", "conflicting", "unknown"

_NO_ONE_PATH = r"^.:|[;\s\x00-\x1f]|,(?![^{]*})"

Path = tuple[str, ...]


class _Tree:
    """Who is at each path, for asking who is at, above or below another."""

    def __init__(self) -> None:
        self._at: dict[Path, int] = defaultdict(int)
        self._within: dict[Path, int] = defaultdict(int)

    def add(self, paths: list[Path], who: int) -> None:
        for path in paths:
            self._at[path] |= who
            for length in range(len(path) + 1):
                self._within[path[:length]] |= who

    def touching(self, paths: list[Path]) -> int:
        found = 0
        for path in paths:
            found |= self._within.get(path, 0)
            for length in range(len(path)):
                found |= self._at.get(path[:length], 0)
        return found


class Placed(NamedTuple):
    """An item, against those that come before it."""

    id: str
    wave: int
    conflicting: int
    unknown: int
    has_paths: bool


class Plan(NamedTuple):
    placed: list[Placed]

    def waves(self) -> list[list[str]]:
        found: list[list[str]] = [[] for _ in {each.wave for each in self.placed}]
        for each in self.placed:
            found[each.wave].append(each.id)
        return found

    def counts(self) -> dict[str, int]:
        conflicting = sum(each.conflicting.bit_count() for each in self.placed)
        unknown = sum(each.unknown.bit_count() for each in self.placed)
        every = len(self.placed) * (len(self.placed) - 1) // 2
        return {PARALLEL: every - conflicting - unknown, CONFLICTING: conflicting, UNKNOWN: unknown}

    def pairs(self) -> Iterator[tuple[str, str, str]]:
        for number, later in enumerate(self.placed):
            for at, earlier in enumerate(self.placed[:number]):
                unsure = UNKNOWN if later.unknown >> at & 1 else PARALLEL
                yield earlier.id, later.id, CONFLICTING if later.conflicting >> at & 1 else unsure


def plan(items: list[Item]) -> Plan:
    """An item that depends on another, however distantly, conflicts with it."""
    by_item, by_wave, pathless = _Tree(), _Tree(), 0
    placed: dict[str, Placed] = {}
    and_its_ancestors: dict[str, int] = {}
    for number, item in enumerate(_in_order(items)):
        own, paths, ancestors, first = 1 << number, _claimed(item.paths), 0, 0
        for other in filter(placed.__contains__, item.depends_on):
            ancestors, first = (
                ancestors | and_its_ancestors[other],
                max(first, placed[other].wave + 1),
            )
        and_its_ancestors[item.id] = own | ancestors
        conflicting = ancestors | by_item.touching(paths)
        unknown = (pathless if paths else own - 1) & ~conflicting
        # One that names no path may touch anything, and so has a wave to itself.
        taken = by_wave.touching(paths or [()]) | ((1 << first) - 1)
        wave = (~taken & (taken + 1)).bit_length() - 1
        by_item.add(paths, own)
        by_wave.add(paths or [()], 1 << wave)
        pathless |= 0 if paths else own
        placed[item.id] = Placed(item.id, wave, conflicting, unknown, bool(paths))
    return Plan(list(placed.values()))


def _in_order(items: list[Item]) -> list[Item]:
    by_id, sorter = {item.id: item for item in items}, TopologicalSorter[str]()
    for item in items:  # first by themselves, so that the board's order decides between equals
        sorter.add(item.id)
    for item in items:
        sorter.add(item.id, *filter(by_id.__contains__, item.depends_on))
    try:
        return [by_id[each] for each in sorter.static_order()]
    except CycleError as error:
        raise Refused(f"these wait for each other: {', '.join(error.args[1][:20])}") from error


def _claimed(written: list[str]) -> list[Path]:
    """A glob claims the folder before its first wildcard. Empty if any path cannot be placed."""
    found = []
    for each in written:
        text = unicodedata.normalize("NFC", each.replace("\\", "/")).casefold()
        if text.startswith(("/", "~")) or ".." in text.split("/") or re.search(_NO_ONE_PATH, text):
            return []
        literal = re.sub(r"(?s)[^/]*[*?[{].*", "", text) if re.search(r"[*?[{]", text) else text
        found.append(tuple(name for name in literal.split("/") if name not in ("", ".")))
    return found
