"""Whether a session's prompt cache still holds. Waking a cold one rewrites its whole context."""

from __future__ import annotations

from contextlib import suppress
from enum import StrEnum

import msgspec

from fleettools.core import settings, store, words
from fleettools.core.verdict import CouldNotLook
from fleettools.observe.pulse import Reading, State
from fleettools.records import status_line


class Cache(StrEnum):
    WARM = "warm"
    COLD = "cold"
    UNKNOWN = "unknown"


class Warmth(msgspec.Struct, frozen=True):
    cache: Cache
    reason: str
    walled: bool = False
    expires_at: float | None = None

    @property
    def allows_contact(self) -> bool:
        return self.cache is Cache.WARM and not self.walled


class _PromptCache(msgspec.Struct):
    expires_at: float | None = None


class _Payload(msgspec.Struct):
    prompt_cache: _PromptCache | None = None


class _Recorded(store.Record):
    at: float
    payload: _Payload


def of(reading: Reading, now: float) -> Warmth:
    walled = reading.pulse.state is State.WALLED
    if not reading.tail or not reading.session.sid or reading.pulse.state is State.UNKNOWN:
        return Warmth(Cache.UNKNOWN, reading.pulse.evidence)
    if not reading.session.agent.is_wired:
        return Warmth(
            Cache.UNKNOWN, f"{reading.session.agent.title} says nothing of its cache", walled
        )
    if not (answered := reading.tail.answered_at):
        return Warmth(Cache.COLD, "it has had no answer, so nothing is cached", walled)
    cold_after = settings.load(settings.Cache).cold_after
    recorded = _recorded_expiry(reading.session.sid, answered)
    expires_at = recorded or answered + cold_after.seconds
    source = (
        "as its status line recorded"
        if recorded
        else f"taken as {cold_after} after its last answer"
    )
    gap = words.duration(abs(expires_at - now))
    if now < expires_at:
        return Warmth(Cache.WARM, f"its cache lapses in {gap}, {source}", walled, expires_at)
    return Warmth(Cache.COLD, f"its cache lapsed {gap} ago, {source}", walled, expires_at)


def _recorded_expiry(sid: str, answered: float) -> float | None:
    """One from before the last answer has been overtaken."""
    with suppress(CouldNotLook):  # the estimate stands in, and says that it does
        found = store.load(status_line.path(sid), _Recorded)
        if found and found.at >= answered and found.payload.prompt_cache:
            return found.payload.prompt_cache.expires_at
    return None
