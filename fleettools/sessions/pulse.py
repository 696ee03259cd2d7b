"""`session-pulse`: each session's state, with the evidence for it."""

from __future__ import annotations

import time
from collections import Counter
from contextlib import nullcontext
from typing import Any

import click

from fleettools.core import paths, store, words
from fleettools.core.command import command
from fleettools.core.log import log, logged
from fleettools.core.verdict import Answer, WrongUsage
from fleettools.observe import address, arguments, pulse, roster
from fleettools.observe.pulse import Reading, State
from fleettools.records import status_line


@command(example="session-pulse fix-login")
@arguments.uuid(required=False)
@click.option("--snapshot", is_flag=True, help="Also write it down, as the scheduled job does.")
def session_pulse(target: str | None, snapshot: bool) -> Answer:
    """Give a session's state, and what will wake it.

    With no UUID, every session's. The states are working, stalled, waiting (on a person), walled
    (at a usage limit), idle, done and unknown. It exits 2 for unknown and 0 for any other, and
    never acts.
    """
    if target is not None:
        if snapshot:
            raise WrongUsage("--snapshot is of every session, and takes no UUID")
        reading = (reader := pulse.Reader(with_wakes=True)).read(address.live(target))
        return Answer.seen(line(reading), _unknown([reading]) + reader.problems, **facts(reading))
    with logged("pulse", "PULSE") if snapshot else nullcontext():
        fleet, reader = roster.read(), pulse.Reader(with_wakes=True)
        readings = pulse.by_need(map(reader.read, fleet.sessions))
        unrecorded = _write_down(fleet, readings) if snapshot else []
    text = "\n".join(map(line, readings)) or "OK no sessions are running"
    problems = fleet.problems + _unknown(readings) + reader.problems + unrecorded
    return Answer.seen(text, problems, sessions=list(map(facts, readings)))


class Snapshot(store.Record):
    at: float
    sessions: list[dict[str, Any]]


def _write_down(fleet: roster.Roster, readings: list[Reading]) -> list[str]:
    from fleettools.act import track
    from fleettools.observe import changes, work

    written = Snapshot(time.time(), list(map(facts, readings)))
    store.save(paths.jobs("pulse", "snapshot.json"), written)
    problems = track.catch_up(fleet.sessions)
    status_line.prune()
    changes.sizes(work.tasks_of(fleet.sessions), older_than=0, most=changes.IN_THE_JOB)
    states = Counter(reading.pulse.state for reading in readings)
    counts = "".join(f", {number} {state}" for state, number in states.items())
    log("pulse", f"PULSE {words.count(len(readings), 'session')}{counts}")
    return problems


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
