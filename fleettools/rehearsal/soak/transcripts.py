"""Transcripts as the audit reads them: whole, and with none of the code that the tools use."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

COMMAND_ECHOES = ("<command-", "<local-command-")


class Event(NamedTuple):
    at: float
    prompt: str
    """What the session was told, if that is what happened."""
    ends_turn: bool = False


def path_of(config: Path, sid: str) -> Path | None:
    return next(config.glob(f"projects/*/{sid}.jsonl"), None)


def read(config: Path, sid: str) -> list[Event]:
    path, events = path_of(config, sid), list[Event]()
    for line in path.read_bytes().splitlines() if path else ():
        with suppress(ValueError):  # torn by a crash, or still being written
            events += _events(json.loads(line))
    return events


def _events(record: dict[str, Any]) -> Iterator[Event]:
    def event(prompt: str = "", *, ends_turn: bool = False) -> Event:
        return Event(datetime.fromisoformat(record["timestamp"]).timestamp(), prompt, ends_turn)

    match record:
        case {"type": "attachment", "attachment": {"type": "queued_command", "prompt": content}}:
            yield event(_text(content))
        case {"type": "user", "message": {"content": content}}:
            if not (text := _text(content)).startswith(COMMAND_ECHOES):
                yield event(text)
        case {"type": "assistant", "message": message}:
            yield event(ends_turn=message.get("stop_reason") != "tool_use")


def _text(content: str | list[dict[str, Any]]) -> str:
    return content if isinstance(content, str) else "".join(b.get("text", "") for b in content)
