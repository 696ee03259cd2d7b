"""`session-pulse`: each session's state, with the evidence for it."""

from __future__ import annotations

import time
from typing import Any

from fleettools.core import words
from fleettools.core.command import command
from fleettools.core.verdict import Answer
from fleettools.observe import address, pulse, roster
from fleettools.observe.pulse import Reading, State
from fleettools.sessions import arguments


@command(example="session-pulse fix-login")
@arguments.uuid(required=False)
def session_pulse(target: str | None) -> Answer:
    """Give a session's state, and what will wake it.

    With no UUID, every session's. The states are working, stalled, waiting (on a person), walled
    (at a usage limit), idle, done and unknown. It exits 2 for unknown and 0 for any other, and
    never acts.
    """
    if target is not None:
        reading = pulse.read(address.live(target))
        return Answer.seen(line(reading), _unknown([reading]), **facts(reading))
    fleet = roster.read()
    readings = pulse.by_need(map(pulse.Reader().read, fleet.sessions))
    text = "\n".join(map(line, readings)) or "OK no sessions are running"
    problems = fleet.problems + _unknown(readings)
    return Answer.seen(text, problems, sessions=list(map(facts, readings)))


def facts(reading: Reading) -> dict[str, Any]:
    found = reading.pulse
    told = {"state": found.state, "since": found.since, "evidence": found.evidence}
    return reading.session.facts() | told | {"wakes": found.wakes}


def line(reading: Reading) -> str:
    session, found = reading.session, reading.pulse
    lasted = f" for {words.duration(time.time() - found.since)}" if found.since else ""
    text = f"{found.state.upper()} {session.name} {session.sid or '?'}{lasted}: {found.evidence}"
    if found.wakes:
        text += f"; will be woken by {', '.join(found.wakes)}"
    elif found.state in (State.IDLE, State.DONE, State.WALLED):
        text += "; nothing is known to wake it"
    return words.one_line(text)


def _unknown(readings: list[Reading]) -> list[str]:
    return [r.pulse.evidence for r in readings if r.pulse.state is State.UNKNOWN]
