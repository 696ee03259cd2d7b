"""Transcripts. They are read from the end or from a mark, never whole."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import takewhile

import msgspec

from fleettools.core import files, paths, words
from fleettools.core.verdict import CouldNotLook
from fleettools.observe import agents
from fleettools.observe.lines import Assistant, Line, System, User, carries

FIRST_BLOCK = 16 * 1024
REACH = 32 * 2**20
"""How far back from the end a reading goes before it gives up."""


class Tail(msgspec.Struct):
    """What the end of a transcript says about the main conversation."""

    heard_at: float | None = None
    answered_at: float | None = None
    """When the model last answered, which is when the prompt cache was last used."""
    model: str | None = None
    mid_turn: bool = False
    said: str = ""
    """The last block of text in the newest assistant message."""
    asked_since: bool = False
    """A person or another session has spoken since that message."""
    error: Assistant | None = None
    """The API error on which the latest turn ended."""
    sent_at: float = 0
    """The earliest that the request behind the newest assistant message can have left."""
    context: int | None = 0
    """Tokens in use; None when a compact did not say."""


class Finder:
    """Finds transcripts. Keep one for a single look: it lists the folders at most once."""

    def find(self, sid: str, cwd: str) -> str | None:
        """None until the session's first prompt."""
        usual = (agent.transcript(sid, cwd) for agent in agents.every())
        # Claude Code's UUIDs are of version 4, and no other agent's are.
        first = next(usual) if sid[14:15] == "4" else next(filter(None, usual), None)
        return first or self._all.get(f"{sid}.jsonl")

    @cached_property
    def _all(self) -> dict[str, str]:
        """A conversation that was resumed elsewhere, or has a very long path, is found here."""
        root = paths.home("projects")
        folders = filter(os.path.isdir, (f"{root}/{name}" for name in files.names(root)))
        return {name: f"{folder}/{name}" for folder in folders for name in files.names(folder)}


def find(sid: str, cwd: str) -> str | None:
    return Finder().find(sid, cwd)


def length(path: str | None) -> int:
    with files.trying("read", path or ""):
        return os.path.getsize(path) if path else 0


def tail(path: str | None) -> Tail:
    found = Tail()
    newest: Assistant | None = None
    turn_known = context_known = False
    for line in backwards(path):
        if isinstance(line, System):
            turn_known |= line.ends_turn
            if line.subtype == "compact_boundary":
                # The usage before it is stale.
                if not context_known:
                    found.context, found.answered_at = line.compact_metadata.post_tokens, line.at
                found.heard_at = found.heard_at or line.at
                context_known = turn_known = True
        elif isinstance(line, User):
            if newest and (line.opens_turn or line.tool_results):
                found.sent_at = found.sent_at or line.at
            if newest and context_known:
                break
            found.heard_at = found.heard_at or line.at
            found.asked_since |= line.genuine and not newest
            if not turn_known and (line.opens_turn or line.tool_results or line.interrupts):
                found.mid_turn, turn_known = not line.interrupts, True
        elif isinstance(line, Assistant) and (line.from_model or line.is_api_error_message):
            if not newest:
                newest = line
                found.heard_at = found.heard_at or line.at
                found.mid_turn |= not turn_known and not line.ends_turn
                found.error = line if line.is_api_error_message and not found.asked_since else None
                turn_known = True
            elif line.message.id != newest.message.id and context_known:
                break
            if line.message.id == newest.message.id:  # one message is a line per block
                found.said = found.said or line.message.text.strip()
            if line.from_model and line.message.usage and not context_known:
                found.context, context_known = line.message.usage.context, True
                found.answered_at, found.model = line.at, line.message.model
            if found.said and context_known:
                break
    return found


def last_answer(lines: Iterator[Line]) -> str | None:
    """The newest text with which the model ended a turn, from lines that come newest first."""
    parts: list[str] = []
    message_id = None
    for line in lines:
        if not isinstance(line, Assistant):
            if parts and isinstance(line, User):
                break
        elif parts and line.message.id != message_id:
            break
        elif line.from_model and line.message.stop_reason != "tool_use" and line.message.text:
            parts.insert(0, line.message.text)
            message_id = line.message.id
    return "\n".join(parts) or None


def last_real_turn(path: str | None) -> tuple[float | None, float | None]:
    """When the conversation last moved, and when it last answered a wake with words alone."""
    turn_ended = idle_wake = None
    for line in backwards(path):
        if isinstance(line, Assistant) and (line.from_model or line.is_api_error_message):
            turn_ended = turn_ended or line.at
        elif isinstance(line, User) and (line.opens_turn or line.tool_results):
            if not line.is_wake:
                return turn_ended or line.at, idle_wake
            idle_wake, turn_ended = idle_wake or turn_ended or line.at, None
    return turn_ended, idle_wake


def open_question(path: str | None) -> str | None:
    """What the session asked at the end of a turn, if only wakes have come since."""
    for line in backwards(path):
        if isinstance(line, User) and (line.genuine or line.tool_results):
            break
        if isinstance(line, Assistant) and (asked := words.question_in(line.message.text)):
            return asked
    return None


def asked_after(path: str | None, moment: float) -> bool:
    """Whether a person or another session has spoken to it since."""
    later = takewhile(lambda line: line.at > moment, backwards(path))
    return any(isinstance(line, User) and line.genuine for line in later)


def first_prompt(path: str | None) -> User | None:
    """None if there is none near the start."""
    if path is None:
        return None
    parse = agents.writer_of(path).reader()
    with files.trying("read", path), open(path, "rb") as file:
        while file.tell() < 2**20 and (raw := file.readline(2**20)):
            with suppress(msgspec.DecodeError):
                if isinstance(line := parse(raw, path), User) and line.genuine:
                    return line
    return None


def subagents_heard_at(path: str) -> float:
    folder = os.path.join(path.removesuffix(".jsonl"), "subagents")
    with files.trying("read", folder):
        written = [
            os.path.join(parent, name)
            for parent, _, names in os.walk(folder)
            for name in names
            if name.endswith(".jsonl")
        ]
        # An mtime can be later than a file's last record but not earlier, so it bounds the search.
        heard = 0.0
        for modified, file in sorted(((os.path.getmtime(f), f) for f in written), reverse=True):
            if modified <= heard:
                break
            spoken = (x for x in backwards(file, side=True) if isinstance(x, User | Assistant))
            heard = max(heard, next((line.at for line in spoken), 0))
    return heard


def backwards(path: str | None, *, side: bool = False) -> Iterator[Line]:
    """The conversation's lines, newest first; with `side`, a sub-agent's too."""
    if path is None:
        return
    lines, understood, parse = 0, 0, agents.writer_of(path).reader()
    for raw in _raw_backwards(path):
        lines += 1
        with suppress(msgspec.DecodeError):  # torn by a crash, or still being written
            line = parse(raw, path)
            understood += 1
            if line and (side or not line.is_sidechain):
                yield line
    if lines and not understood:
        raise CouldNotLook(f"cannot understand {path}: no line of it is a transcript record")


class Follower:
    """Collects the lines that a conversation gains after `offset`."""

    def __init__(self, sid: str, cwd: str, offset: int) -> None:
        self._sid, self._cwd, self._offset = sid, cwd, offset
        self._path: str | None = None
        self._lines: list[Line] = []

    def lines(self) -> list[Line]:
        # It moves when its session enters a worktree.
        is_there = self._path and os.path.exists(self._path)
        self._path = path = self._path if is_there else find(self._sid, self._cwd)
        if path:
            parse = agents.writer_of(path).reader()
            with files.trying("read", path), open(path, "rb") as file:
                file.seek(self._offset)
                while (raw := file.readline()).endswith(b"\n"):
                    self._offset += len(raw)
                    with suppress(msgspec.DecodeError):
                        if (line := parse(raw, path)) and not line.is_sidechain:
                            self._lines.append(line)
        return self._lines

    def after(self, marker: str) -> list[Line] | None:
        """What has followed the prompt that holds `marker`; None until that has arrived."""
        lines = self.lines()
        arrivals = (at for at, line in enumerate(lines) if carries(line, marker))
        return next((lines[at + 1 :] for at in arrivals), None)


def _raw_backwards(path: str) -> Iterator[bytes]:
    with files.trying("read", path), open(path, "rb", buffering=0) as file:
        end = position = file.seek(0, os.SEEK_END)
        block, rest = FIRST_BLOCK, b""
        while position:
            if end - position >= REACH:
                raise CouldNotLook(f"the last {REACH >> 20} MB of {path} hold no whole turn")
            block = min(block, position)
            position -= block
            rest = os.pread(file.fileno(), block, position) + rest
            stop = len(rest)
            while (start := rest.rfind(b"\n", 0, stop)) >= 0:
                if stop - start > 2:
                    yield rest[start + 1 : stop]
                stop = start
            rest, block = rest[:stop], block * 2
        if rest.strip():
            yield rest
