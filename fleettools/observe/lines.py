"""The format of Claude Code's transcript lines. Other types and fields are passed over."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime

import msgspec

from fleettools.core import store
from fleettools.core.verdict import CouldNotLook

WAKE = "[wake "
"""How every prompt that these tools give of their own accord begins."""


class Block(msgspec.Struct):
    type: str
    text: str = ""
    content: msgspec.Raw = msgspec.Raw()
    """A tool's result, left unparsed: it can be huge."""


class Usage(msgspec.Struct):
    input_tokens: int = 0
    cache_creation_input_tokens: int | None = None
    cache_read_input_tokens: int | None = None

    @property
    def context(self) -> int:
        cached = (self.cache_creation_input_tokens or 0) + (self.cache_read_input_tokens or 0)
        return self.input_tokens + cached


class Message(msgspec.Struct):
    content: str | list[Block]
    id: str | None = None
    model: str | None = None
    stop_reason: str | None = None
    usage: Usage | None = None

    @property
    def blocks(self) -> list[Block]:
        return [Block("text", self.content)] if isinstance(self.content, str) else self.content

    @property
    def text(self) -> str:
        return "\n".join(block.text for block in self.blocks if block.type == "text")


class Origin(msgspec.Struct):
    kind: str


class Quota(msgspec.Struct, rename="camel"):
    resets_at: float | None = None
    rate_limit_type: str | None = None


class Compaction(msgspec.Struct, rename="camel"):
    post_tokens: int | None = None


class Line(msgspec.Struct, rename="camel", kw_only=True):
    timestamp: datetime
    is_sidechain: bool = False
    cwd: str = ""

    @property
    def at(self) -> float:
        return self.timestamp.timestamp()


class User(Line):
    message: Message
    origin: Origin | None = None
    permission_mode: str | None = None
    is_meta: bool = False
    is_compact_summary: bool = False

    @property
    def interrupts(self) -> bool:
        return not self.origin and self.message.text.startswith("[Request interrupted")

    @property
    def is_wake(self) -> bool:
        """By its heading, which Claude Code may have put under a line of its own."""
        first_lines = self.message.text[:200].split("\n")[:2]
        return next((x for x in first_lines if x.startswith("[")), "").startswith(WAKE)

    @property
    def genuine(self) -> bool:
        """Words from a person or another session: no wake, and nothing that it set off itself."""
        if self.is_wake:
            return False
        if self.origin:
            return self.origin.kind in ("human", "peer")
        text = self.message.text.lstrip()
        injected = self.is_meta or self.is_compact_summary or self.interrupts
        return bool(text) and not injected and not text.startswith("<")

    @property
    def opens_turn(self) -> bool:
        return self.origin is not None or self.genuine or self.is_wake

    @property
    def tool_results(self) -> list[bytes]:
        return [bytes(b.content) for b in self.message.blocks if b.type == "tool_result"]


class Assistant(Line):
    message: Message
    is_api_error_message: bool = False
    api_error: str | None = None
    error: str | None = None
    quota_limits: Quota | None = None

    @property
    def from_model(self) -> bool:
        return self.message.model != "<synthetic>"

    @property
    def at_limit(self) -> bool:
        if self.api_error:
            return self.api_error == "usage_limit_reached"
        # Older versions say it only in words. A plain 429 has this `error` too.
        return self.error == "rate_limit" and self.message.text.startswith("You've hit your")

    @property
    def needs_login(self) -> bool:
        return self.error == "authentication_failed"

    @property
    def ends_turn(self) -> bool:
        return self.is_api_error_message or self.message.stop_reason not in (None, "tool_use")


class System(Line):
    subtype: str = ""
    content: object = ""
    compact_metadata: Compaction = msgspec.field(default_factory=Compaction)

    @property
    def ends_turn(self) -> bool:
        return self.subtype == "turn_duration"


class Queued(msgspec.Struct):
    type: str
    prompt: msgspec.Raw = msgspec.Raw()


class Attachment(Line):
    """Among much else, a message that reached the session in the middle of a turn."""

    attachment: Queued


class _Kind(msgspec.Struct):
    type: str


_kind = msgspec.json.Decoder(_Kind)
_DECODERS = {
    s.__name__.lower(): msgspec.json.Decoder(s) for s in (User, Assistant, System, Attachment)
}


Reader = Callable[[bytes, str], Line | None]


def carries(line: Line, marker: str) -> bool:
    if isinstance(line, Attachment):
        queued = line.attachment
        return queued.type == "queued_command" and marker.encode() in bytes(queued.prompt)
    return isinstance(line, User) and marker in line.message.text


def parse(raw: bytes, path: str) -> Line | None:
    """None for a type that says nothing of the conversation. DecodeError for no record at all."""
    try:
        return _parse(raw, path)
    except msgspec.DecodeError:  # only now, since a search of every line would cost as much again
        return _parse(store.whole_characters(raw), path)


def _parse(raw: bytes, path: str) -> Line | None:
    try:
        decoder = _DECODERS.get(_kind.decode(raw).type)
    except UnicodeError as error:
        raise msgspec.DecodeError(str(error)) from error
    try:
        return decoder.decode(raw) if decoder else None
    except (msgspec.ValidationError, UnicodeError) as error:
        raise CouldNotLook(f"cannot understand a record in {path}: {error}") from error
