"""Typed JSON files: our own versioned records, and other programs' files."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import msgspec

from fleettools.core import files
from fleettools.core.verdict import CouldNotLook

T = TypeVar("T")
FORMAT = 1


class Record(msgspec.Struct, kw_only=True):
    format: int = FORMAT


R = TypeVar("R", bound=Record)


def parse(content: bytes | str, shape: type[T], source: str) -> T:
    try:
        return msgspec.json.decode(content, type=shape)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise CouldNotLook(f"cannot understand {source}: {error}") from error


class Damaged(CouldNotLook):
    pass


def load(path: str, shape: type[R]) -> R | None:
    if (content := files.read(path)) is None:
        return None
    try:
        if (found := parse(content, Record, path).format) <= FORMAT:
            return parse(content, shape, path)
    except CouldNotLook as error:
        raise Damaged(f"{error}; repair or remove it") from error
    raise CouldNotLook(f"{path} has format {found}, from a newer fleettools; upgrade")


def load_all(folder: str, shape: type[R]) -> tuple[list[R], list[str]]:
    """The folder's readable records, and what is wrong with each of the others."""
    records, problems = [], []
    for name in files.names(folder):
        try:
            if name.endswith(".json") and (record := load(os.path.join(folder, name), shape)):
                records.append(record)
        except CouldNotLook as error:
            problems.append(str(error))
    return records, problems


def save(path: str, record: Record) -> None:
    files.replace(path, msgspec.json.format(msgspec.json.encode(record)) + b"\n")


@contextmanager
def editing(path: str, shape: type[R], *, expendable: bool = False) -> Iterator[R]:
    """The record, or a new one, with other editors shut out. It is kept unless the block raises.

    An `expendable` one that is damaged is set aside, because its work matters more than its past.
    """
    with files.locked(f"{path}.lock"):
        try:
            record = load(path, shape) or shape()
        except Damaged:
            if not expendable:
                raise
            with files.trying("set aside", path):
                os.replace(path, f"{path}.damaged")
            record = shape()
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
