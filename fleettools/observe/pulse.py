"""The one classifier of a session's state. Nothing here acts."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable
from enum import StrEnum

import msgspec

from fleettools.core import clock, settings, words
from fleettools.core.verdict import CouldNotLook
from fleettools.observe import transcript
from fleettools.observe.owed import Owed
from fleettools.observe.roster import Session
from fleettools.observe.transcript import Tail

STARTING = 5.0
"""Seconds that a session may take to register before it is taken to be asking something."""
SETTLING = 2.0
"""Seconds by which the transcript may trail the roster at the end of a turn."""


class State(StrEnum):
    """In the order in which a person should look at them."""

    WAITING = "waiting"
    STALLED = "stalled"
    WALLED = "walled"
    UNKNOWN = "unknown"
    DONE = "done"
    IDLE = "idle"
    WORKING = "working"

    @property
    def needs_a_person(self) -> bool:
        return self in (State.WAITING, State.STALLED, State.WALLED)

    @property
    def in_turn(self) -> bool:
        return self in (State.WORKING, State.STALLED)


class Pulse(msgspec.Struct, frozen=True):
    state: State
    since: float | None
    evidence: str
    background: tuple[str, ...] = ()
    """Its background work and crons."""
    continues_at: float | None = None
    """When the usage limit that it is waiting out resets."""
    owed: tuple[str, ...] = ()
    """The mail and the wakes that the watcher has for it."""

    @property
    def wakes(self) -> list[str]:
        """What will start its next turn with nobody's help."""
        reset = self.continues_at and f"the reset at {words.moment(self.continues_at)}"
        return [*self.background, *self.owed, *([reset] if reset else [])]


class Reading(msgspec.Struct, frozen=True):
    session: Session
    pulse: Pulse
    tail: Tail | None
    """None when the transcript could not be read."""


def released(tail: Tail) -> bool:
    """It declared itself finished, and nobody has asked anything of it since."""
    last_line = tail.said.rpartition("\n")[2]
    return not tail.asked_since and bool(re.fullmatch(r"[\s*_`]*DONE[\s*_`.!,;:…]*", last_line))


def classify(session: Session, tail: Tail, silent_since: float, now: float, limit: float) -> Pulse:
    """`silent_since` is the last sign of life, and `limit` the silence that makes a stall."""
    entry = session.entry
    if session.problem:
        return Pulse(State.UNKNOWN, None, session.problem)
    if entry is None:
        began = session.process.started_at
        if now - began < STARTING:
            return Pulse(State.WORKING, began, "it is starting")
        return Pulse(State.WAITING, began, "it has not got past start-up: a trust or login dialog?")
    since = entry.status_since
    if session.process.suspended:
        return Pulse(State.WAITING, since, "it is suspended; `fg` in its terminal brings it back")

    work = tuple(session.agent.background(session.process, entry, session.record))
    if entry.status == "busy":
        if now - silent_since >= limit:
            silence = words.duration(now - silent_since)
            return Pulse(State.STALLED, silent_since, f"busy, but silent for {silence}", work)
        return Pulse(State.WORKING, since, "in a turn, or a sub-agent of its own is", work)
    if entry.status is None and abs(now - since) < STARTING:
        return Pulse(State.WORKING, since, "it is starting")
    if entry.status not in ("idle", "shell", "waiting"):
        return Pulse(
            State.UNKNOWN, since, f"{session.agent.title} gives its status as {entry.status!r}"
        )

    error = tail.error
    error_is_ours = error is not None and error.at >= entry.started_at / 1000
    if error and error.at_limit and entry.waiting_for in (None, "dialog open"):
        resets_at = (error.quota_limits and error.quota_limits.resets_at) or 0
        if error_is_ours or resets_at > now:
            # Claude Code waits a limit out by itself, unless it has opened its dialog instead.
            continues = error_is_ours and resets_at > now and entry.status != "waiting"
            reset = resets_at if continues else None
            return Pulse(State.WALLED, error.at, error.message.text, work, reset)
    if entry.status == "waiting":
        return Pulse(State.WAITING, since, entry.waiting_for or "a dialog is open")
    if tail.mid_turn and abs(now - max(since, tail.heard_at or 0)) < SETTLING:
        return Pulse(State.WORKING, since, "its turn is just starting or ending", work)
    if error and error_is_ours:
        if error.needs_login:
            return Pulse(State.WAITING, error.at, error.message.text, work)
        return Pulse(State.IDLE, since, f"its turn ended on an error: {error.message.text}", work)
    if released(tail):
        return Pulse(State.DONE, since, "its last answer ends with DONE", work)
    return Pulse(State.IDLE, since, "at its prompt", work)


class Reader:
    """Takes pulses. Keep one for a single look at the fleet."""

    def __init__(self, *, with_wakes: bool = False) -> None:
        self._owed = Owed() if with_wakes else None
        self._transcripts = transcript.Finder()
        self._limit = settings.load(settings.Pulse).stalled_after.seconds

    @property
    def problems(self) -> list[str]:
        """The wakes that could not be read so far. They will wake nobody."""
        return self._owed.problems if self._owed else []

    def read(self, session: Session) -> Reading:
        now = time.time()
        try:
            path = self._transcripts.find(session.sid, session.cwd) if session.sid else None
            tail = transcript.tail(path)
            silent_since = self._silent_since(session, path, tail, now)
            found = classify(session, tail, silent_since, now, self._limit)
        except CouldNotLook as error:
            return Reading(session, Pulse(State.UNKNOWN, None, str(error)), None)
        if self._owed and session.lineage:
            found = msgspec.structs.replace(found, owed=self._owed.to(session.lineage.thread))
        return Reading(session, found, tail)

    def _silent_since(self, session: Session, path: str | None, tail: Tail, now: float) -> float:
        if not session.entry or session.entry.status != "busy":
            return now
        heard = max(session.entry.status_since, tail.heard_at or 0)
        if path and now - heard >= self._limit:
            heard = max(heard, transcript.subagents_heard_at(path))
        if now - heard >= self._limit:
            heard = max(heard, clock.awake_since(now))
        return heard


def read(session: Session) -> Reading:
    return Reader().read(session)


def by_need(readings: Iterable[Reading]) -> list[Reading]:
    """The most pressing state first, and within a state, whoever has been in it longest."""
    rank = {state: at for at, state in enumerate(State)}
    return sorted(readings, key=lambda r: (rank[r.pulse.state], r.pulse.since or 0))
