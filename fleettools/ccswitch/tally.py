"""Token counts for every transcript, kept in a cache so that only what has grown is read again.

A message is written once for each of its blocks, and again in each fork of its conversation. It
counts once, with its largest usage.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress

import msgspec
from msgspec import msgpack

from fleettools.core import files, forks, paths
from fleettools.core.verdict import CouldNotLook
from fleettools.observe import billing
from fleettools.observe.billing import Row

FORMAT = 1
SPAN = 8 * 2**20
LAPSES_AFTER = 300
QUARTER = 900
"""Every time zone's midnight falls on a quarter of an hour."""

Sum = list[int]
"""Answers; input, output, cache-write and cache-read tokens; cold rewrites, and their tokens."""


class Part(msgspec.Struct, array_like=True):
    """One transcript."""

    path: str
    inode: int
    end: int = 0
    packed: bytes = b"\x90"
    """Its rows, which are unpacked only when they are needed."""
    ids: str = ""
    elsewhere: list[str] = []
    """Its messages that count in another file."""
    sums: dict[int, Sum] = {}
    """By quarter of an hour."""

    @property
    def rows(self) -> list[Row]:
        return msgpack.decode(self.packed, type=list[Row])


class _Cache(msgspec.Struct):
    format: int
    parts: list[Part]


def read() -> tuple[list[Part], list[str]]:
    """Every transcript, and what could not be read."""
    path, known = paths.jobs("ccswitch", "usage.cache"), {}
    with suppress(msgspec.DecodeError, CouldNotLook):
        cache = msgpack.decode(files.read(path) or b"", type=_Cache)
        known = {part.path: part for part in cache.parts if cache.format == FORMAT}
    parts, spans = {}, []
    for file, status in _transcripts(paths.home("projects")):
        part = known.get(file)
        if part and part.inode == status.st_ino and part.end <= status.st_size:
            del known[file]
        else:
            part = Part(file, status.st_ino)
        parts[file] = part
        spans += [
            (file, at, min(at + SPAN, status.st_size))
            for at in range(part.end, status.st_size, SPAN)
        ]
    grown, problems = _read_spans(spans, parts)
    if grown or known:
        _settle(parts, grown, recount=bool(known))
        with suppress(CouldNotLook):
            files.replace(path, msgpack.encode(_Cache(FORMAT, [*parts.values()])), durable=False)
    return list(parts.values()), problems


def sums(rows: list[Row], elsewhere: list[str], marks: list[int]) -> dict[int, Sum]:
    """`marks` has the key under which each row is added up."""
    found: dict[int, Sum] = {}
    skipped, last_at, context = set(elsewhere), 0.0, 0
    for mark, (id_, at, given, made, written, cached) in zip(marks, rows, strict=True):
        if not (now := given + written + cached):
            continue  # an API error, which Claude Code writes as an answer
        if id_ not in skipped:
            into = found.get(mark) or found.setdefault(mark, [0] * 7)
            into[0] += 1
            into[1] += given
            into[2] += made
            into[3] += written
            into[4] += cached
            # After a pause, most of what had been cached was written again.
            if at - last_at >= LAPSES_AFTER and cached < context / 2 <= written:
                into[5] += 1
                into[6] += min(written, context - cached)
        last_at, context = at, now
    return found


def _transcripts(folder: str) -> Iterator[tuple[str, os.stat_result]]:
    with files.trying("list", folder), suppress(FileNotFoundError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.endswith(".jsonl"):
                with suppress(FileNotFoundError):
                    yield entry.path, entry.stat()
            elif entry.is_dir():
                yield from _transcripts(entry.path)


def _read_span(span: tuple[str, int, int]) -> tuple[bytes, int, str | None]:
    try:
        with files.trying("read", span[0]):
            rows, reached = billing.rows(*span)
    except CouldNotLook as error:
        return b"", 0, str(error)
    return msgpack.encode(_largest(rows)), reached, None


def _read_spans(
    spans: list[tuple[str, int, int]], parts: dict[str, Part]
) -> tuple[dict[str, list[Row]], list[str]]:
    """The new rows of each file that has grown. One that fails stays as it was."""
    workers = sum(end - start for _, start, end in spans) // SPAN
    results = forks.map_over(_read_span, spans, workers)
    failed = {
        span[0]: problem for span, (_, _, problem) in zip(spans, results, strict=True) if problem
    }
    grown: dict[str, list[Row]] = {}
    for (file, start, _), (packed, reached, _) in zip(spans, results, strict=True):
        # A span that begins inside an unfinished line has reached nothing.
        if file not in failed and reached > parts[file].end >= start:
            parts[file].end = reached
            grown.setdefault(file, []).extend(msgpack.decode(packed, type=list[Row]))
    return grown, list(failed.values())


def _largest(rows: list[Row]) -> list[Row]:
    best: dict[str, Row] = {}
    for row in rows:
        if (known := best.setdefault(row[0], row)) is not row and sum(row[2:]) > sum(known[2:]):
            best[row[0]] = row
    return list(best.values())


def _settle(parts: dict[str, Part], grown: dict[str, list[Row]], *, recount: bool) -> None:
    """With `recount`, or if a new message is in two files, each message's file is chosen afresh."""
    rows = {file: _largest(parts[file].rows + new) for file, new in grown.items()}
    fresh = [id_ for new in grown.values() for id_ in {row[0] for row in new}]
    distinct = set(fresh)
    recount |= len(distinct) < len(fresh)
    for file, part in parts.items():
        if not recount and part.ids and (met := distinct.intersection(part.ids.split("\n"))):
            recount = not met <= {row[0] for row in grown.get(file, ())} or bool(
                met & {*part.elsewhere}
            )
    if recount:
        rows = {file: rows.get(file) or part.rows for file, part in parts.items()}
        # Of equals the first stands, and the older file is the original.
        order = sorted(
            rows, key=lambda file: (rows[file][0][1] if rows[file] else 0, parts[file].inode)
        )
        counted = set(map(id, _largest([row for file in order for row in rows[file]])))
        for file, own in rows.items():
            parts[file].elsewhere = [row[0] for row in own if id(row) not in counted]
    for file, own in rows.items():
        part = parts[file]
        part.packed, part.ids = msgpack.encode(own), "\n".join([row[0] for row in own])
        part.sums = sums(own, part.elsewhere, [int(row[1]) // QUARTER for row in own])
