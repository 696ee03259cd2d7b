"""The tokens of every model answer in a span of a transcript."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

import msgspec

from fleettools.core import store
from fleettools.core.verdict import CouldNotLook

BLOCK = 2**17
_SIGN = b'"output_tokens"'

Row = tuple[str, float, int, int, int, int]
"""A message's id and time, then its input, output, cache-write and cache-read tokens."""


class _Usage(msgspec.Struct, gc=False):
    input_tokens: int = 0
    output_tokens: int = 0
    cache_creation_input_tokens: int | None = None
    cache_read_input_tokens: int | None = None


class _Message(msgspec.Struct, gc=False):
    id: str | None = None
    usage: _Usage | None = None


class _Line(msgspec.Struct, gc=False):
    type: str = "assistant"
    timestamp: datetime | None = None
    message: _Message | None = None


_decoder = msgspec.json.Decoder(_Line)


def rows(path: str, start: int, end: int) -> tuple[list[Row], int]:
    """Of the whole lines that begin in the span, and where the last of those lines ends."""
    found: list[Row] = []
    with open(path, "rb") as file:
        if start:
            file.seek(start - 1)
            file.readline()
        reached = file.tell()
        while reached < end and (block := file.read(min(BLOCK, end - reached))):
            if not block.endswith(b"\n"):
                block += file.readline()
            whole = block.rfind(b"\n") + 1  # the last may still be being written
            for line in _decoded(list(_candidates(block, whole)), path):
                message = line.message
                if (
                    message
                    and (usage := message.usage)
                    and line.timestamp
                    and line.type == "assistant"
                ):
                    at = line.timestamp.timestamp()
                    written, read = usage.cache_creation_input_tokens, usage.cache_read_input_tokens
                    id_ = message.id or f"{at}{path}"
                    found.append(
                        (id_, at, usage.input_tokens, usage.output_tokens, written or 0, read or 0)
                    )
            reached += whole
            if whole < len(block):
                break
    return found, reached


def _candidates(block: bytes, stop: int) -> Iterator[bytes]:
    at = block.find(_SIGN, 0, stop)
    while at >= 0:
        end = block.index(b"\n", at)
        yield block[block.rfind(b"\n", 0, at) + 1 : end]
        at = block.find(_SIGN, end, stop)


def _decoded(lines: list[bytes], path: str) -> list[_Line]:
    with suppress(ValueError):
        return list(map(_decoder.decode, lines))
    found = []
    for line in lines:
        try:
            found.append(_decoder.decode(store.whole_characters(line)))
        except msgspec.ValidationError as error:
            if b'"assistant"' in line:
                raise CouldNotLook(f"cannot understand an answer in {path}: {error}") from error
        except ValueError:
            pass  # torn by a crash
    return found
