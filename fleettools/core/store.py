"""Typed JSON files: our own versioned records, and other programs' files."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import msgspec

from fleettools.core import files
from fleettools.core.log import log
from fleettools.core.plain import FORMAT, too_new
from fleettools.core.verdict import CouldNotLook

T = TypeVar("T")


class Record(msgspec.Struct, kw_only=True):
    format: int = FORMAT


R = TypeVar("R", bound=Record)


class Garbled(CouldNotLook):
    """It could be read, and is not what it should be."""


def whole_characters(raw: bytes) -> bytes:
    """JavaScript writes half of a surrogate pair where it cuts a text, and msgspec refuses that."""
    half = rb"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f].."
    return re.sub(half, lambda found: found[1] or rb"\ufffd", raw) if b"\\ud" in raw else raw


def parse(content: bytes | str, shape: type[T], source: str) -> T:
    try:
        raw = content.encode() if isinstance(content, str) else content
        return msgspec.json.decode(whole_characters(raw), type=shape)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise Garbled(f"cannot understand {source}: {error}") from error


def load(path: str, shape: type[R]) -> R | None:
    content = files.read(path)
    return None if content is None else decode(content, shape, path)


def decode(content: bytes, shape: type[R], path: str) -> R:
    try:
        return _of_our_format(parse(content, shape, path), path)
    except Garbled as error:
        with suppress(Garbled):  # a newer format may well have another shape
            _of_our_format(parse(content, Record, path), path)
        raise Garbled(f"{error}; repair or remove it") from error


def _of_our_format(record: R, path: str) -> R:
    if record.format > FORMAT:
        raise CouldNotLook(too_new(path, record.format))
    return record


def load_or_set_aside(path: str, shape: type[R]) -> R | None:
    """For a record whose work matters more than its past. Call with its writers shut out."""
    try:
        return load(path, shape)
    except Garbled as error:
        with files.trying("set aside", path):
            os.replace(path, f"{path}.damaged")
        log("damaged", f"{str(error).rpartition(';')[0]}; it is now {path}.damaged")
        return None


def load_all(folder: str, shape: type[R], *, since: float = 0) -> tuple[list[R], list[str]]:
    """The folder's readable records, and what is wrong with each of the others."""
    records, problems = [], []
    for name in files.names(folder):
        path = f"{folder}/{name}"
        try:
            wanted = name.endswith(".json") and (not since or files.written_since(path, since))
            if wanted and (record := load(path, shape)):
                records.append(record)
        except CouldNotLook as error:
            problems.append(str(error))
    return records, problems


def save(path: str, record: Record) -> None:
    files.replace(path, msgspec.json.format(msgspec.json.encode(record)) + b"\n")


@contextmanager
def editing(path: str, shape: type[R], *, expendable: bool = False) -> Iterator[R]:
    """The record, or a new one, with other editors shut out. It is kept unless the block raises."""
    with files.locked(f"{path}.lock"):
        record = (load_or_set_aside if expendable else load)(path, shape) or shape()
        before = msgspec.json.encode(record)
        yield record
        if msgspec.json.encode(record) != before:
            save(path, record)


def read_object(path: str) -> dict[str, Any]:
    """A JSON file that is not ours. One that is absent or blank is empty."""
    return parse((files.read_text(path) or "").strip() or "{}", dict[str, Any], path)


def append_line(path: str, value: object, most: int) -> None:
    """Add to a file of JSON lines, and keep the last `most`. Call with its writers shut out."""
    kept = (files.read(path) or b"").splitlines()[1 - most :]
    files.replace(path, b"\n".join([*kept, msgspec.json.encode(value), b""]))
