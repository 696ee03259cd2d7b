"""When a pattern was last logged. A log is searched from its end, and no part of it twice."""

from __future__ import annotations

import glob
import os
import re
import zlib
from contextlib import suppress
from datetime import datetime
from typing import BinaryIO

from fleettools.core import files, paths, store
from fleettools.core.verdict import CouldNotLook

BLOCK = 2**18
MOST_ROTATED = 3
_COLOUR = re.compile(rb"\x1b\[[0-9;?]*[A-Za-z]")
_TIME = re.compile(rb"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d([.,]\d+)?)?(Z|[+-]\d\d(:?\d\d)?(?!\d))?")


class _Seen(store.Record):
    inode: int = 0
    end: int = 0
    ending: int = 0
    """A checksum of the bytes before `end`, by which a file that was rewritten is told."""
    at: float | None = None


def last_match_at(path: str, pattern: str) -> float | None:
    """None if no line holds it. Raises if the last one that does has no time in it."""
    cache = paths.jobs("systems", "logs", f"{zlib.crc32(ascii((path, pattern)).encode()):08x}.json")
    before = _Seen()
    with suppress(CouldNotLook):  # it is only a cache
        before = store.load(cache, _Seen) or before
    seen, line = _Seen(), None
    with files.trying("read", path), suppress(FileNotFoundError), open(path, "rb") as file:
        status = os.fstat(file.fileno())
        grown = before.inode == status.st_ino and before.ending == _ending(file, before.end)
        # A line that was unfinished last time is read again.
        line = last_line(file, pattern, max(0, before.end - 4096) if grown else 0)
        seen = _Seen(status.st_ino, status.st_size, _ending(file, status.st_size))
        seen.at = before.at if grown else None
        if grown and not line:
            return _kept(cache, before, seen)
    if line := line or _in_rotated(path, pattern):
        seen.at = _time_in(line, path)
    elif seen.inode != before.inode:  # rotated out of sight, which does not undo what was seen
        seen.at = before.at
    return _kept(cache, before, seen)


def _kept(cache: str, before: _Seen, seen: _Seen) -> float | None:
    if seen != before:
        with suppress(CouldNotLook):
            store.save(cache, seen)
    return seen.at


def _ending(file: BinaryIO, end: int) -> int:
    return zlib.crc32(os.pread(file.fileno(), min(end, 256), max(0, end - 256)))


def last_line(file: BinaryIO, pattern: str, floor: int = 0) -> bytes | None:
    """The last line that holds the pattern and ends after `floor`."""
    end, needle = file.seek(0, os.SEEK_END), pattern.encode()
    while end > floor:
        start, length, whole, block = end, BLOCK, 0, b""
        # Back to the start of a line, however long that is.
        while start and not whole:
            start, length = max(0, end - length), length * 2
            block = os.pread(file.fileno(), end - start, start)
            whole = block.find(b"\n", 0, -1) + 1
        cut = whole if start else 0
        if line := _last_in(block[cut:], needle):
            return line
        end = start + cut
    return None


def _last_in(block: bytes, needle: bytes) -> bytes | None:
    block = _COLOUR.sub(b"", block) if b"\x1b" in block else block
    if (at := block.rfind(needle)) < 0:
        return None
    return block[block.rfind(b"\n", 0, at) + 1 :].partition(b"\n")[0]


def _in_rotated(path: str, pattern: str) -> bytes | None:
    older = filter(os.path.isfile, glob.glob(f"{glob.escape(path)}[.-][0-9]*"))
    with files.trying("read what was rotated from", path):
        for name in sorted(older, key=os.path.getmtime, reverse=True)[:MOST_ROTATED]:
            with open(name, "rb") as file:
                found = (
                    _in_gzip(file, pattern) if name.endswith(".gz") else last_line(file, pattern)
                )
            if found:
                return found
    return None


def _in_gzip(file: BinaryIO, pattern: str) -> bytes | None:
    import gzip

    found = None
    with suppress(EOFError), gzip.open(file) as unpacked:  # it may still be being written
        while block := unpacked.read(BLOCK) + unpacked.readline():
            found = _last_in(block, pattern.encode()) or found
    return found


def _time_in(line: bytes, path: str) -> float:
    with suppress(ValueError):
        if found := _TIME.search(line):
            return datetime.fromisoformat(found[0].decode()).timestamp()
    raise CouldNotLook(f"the last matching line of {path} has no time such as 2030-05-01 09:00:00")
