"""`host-headroom`: it measures, writes that down, and does nothing else."""

from __future__ import annotations

import time

import msgspec

from fleettools.core import process, words
from fleettools.core.command import command
from fleettools.core.log import log
from fleettools.core.verdict import Answer, CouldNotLook
from fleettools.observe import headroom, memory, roster
from fleettools.records import host
from fleettools.records.host import Sample, Snapshot


@command(example="host-headroom --json | jq .hours_to_danger")
def host_headroom() -> Answer:
    """Measure memory, and say OK, PRESSURE or DANGER.

    It exits 0 whatever it finds; session-cap check is what refuses.
    """
    try:
        snapshot, problems = measure(time.time())
    except CouldNotLook as error:
        log("host", error.headline)
        raise
    host.save(snapshot)
    log("host", text := describe(snapshot))
    return Answer.seen(text, problems, **msgspec.structs.asdict(snapshot))


def measure(now: float) -> tuple[Snapshot, list[str]]:
    """Memory is judged even when the sessions or the history cannot be read."""
    reading, problems = memory.read(), []
    claude = count = eldest = None
    try:
        sessions = roster.read().sessions
        families = process.families(session.process for session in sessions)
        claude = sum(member.memory for family in families.values() for member in family)
        counted = [session for session in sessions if not session.is_helper]
        count, eldest = (
            len(counted),
            min(counted, key=lambda s: s.process.birth_order, default=None),
        )
    except CouldNotLook as error:
        problems.append(str(error))
    samples = [Sample(now, reading, count)]
    try:
        samples = host.remember(samples[0])
    except CouldNotLook as error:
        problems.append(str(error))
    state, reasons = headroom.judge(reading, claude or 0)
    this_boot = [sample for sample in samples if sample.at >= process.booted_at()]
    return Snapshot(
        at=now,
        state=state,
        reasons=reasons,
        memory=reading,
        claude_bytes=claude,
        sessions=count,
        eldest_sid=eldest.sid if eldest else None,
        eldest_hours=round((now - eldest.process.started_at) / 3600, 1) if eldest else None,
        hours_to_danger=headroom.hours_to_danger(this_boot),
    ), problems


def describe(snapshot: Snapshot) -> str:
    reading, size = snapshot.memory, words.size
    left = "available" if reading.compressor is None else "free"
    parts = [f"{size(reading.free)} {left} of {size(reading.total)}", f"swap {size(reading.swap)}"]
    if reading.compressor is not None:
        parts.append(f"compressor {size(reading.compressor)}")
    if snapshot.sessions is None or snapshot.claude_bytes is None:
        parts.append("sessions unknown")
    else:
        parts.append(
            f"{size(snapshot.claude_bytes)} in {words.count(snapshot.sessions, 'session')}"
        )
    if snapshot.eldest_hours is not None:
        parts.append(f"eldest {snapshot.eldest_hours:g}h")
    if snapshot.hours_to_danger:
        parts.append(f"DANGER in {snapshot.hours_to_danger:g}h at this rate")
    why = f"{', '.join(snapshot.reasons)}; " if snapshot.reasons else ""
    return f"HOST {snapshot.state} {why}{', '.join(parts)}"
