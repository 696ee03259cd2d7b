"""Bringing a conversation back, in its directory and with its flags."""

from __future__ import annotations

import os
from contextlib import suppress

from fleettools.act import environment, launch
from fleettools.act.launch import Launched, Plan
from fleettools.core import clock, files, paths, programs
from fleettools.core.verdict import CouldNotLook, Refused
from fleettools.observe import address, agents, flags, transcript
from fleettools.observe.lines import User
from fleettools.records import archive, lease
from fleettools.records.session import Departure, SessionRecord

LINGERS = 10.0
"""Seconds for which a process can go on writing after it has left the roster."""


class Impossible(Refused):
    """Trying again will not help."""


def plan(target: str, *, cwd: str | None = None, over_cap: bool = False) -> Plan:
    sid, its_cwd, record, live = found = address.conversation(target)
    if live:
        raise Refused(f"{live.name} is already running; see fleet attach {sid}", **live.facts())
    left = record and record.ending and record.ending.reason is not Departure.SWITCHED
    if record and left and all(record.process.alive() for _ in clock.ticks(LINGERS)):
        raise Refused(f"the process that held {sid}, {record.process.pid}, has not ended")
    if not (path := found.transcript()):
        raise Impossible(
            f"{sid} has no transcript: it never had a prompt, or that has been deleted"
        )
    cwd = cwd or its_cwd
    if not os.path.isdir(cwd):
        raise Impossible(
            f"its directory, {cwd}, has gone; name another: session-resume {sid} --cwd DIR"
        )
    unknown = "Its flags were never recorded, so it has your default model and permissions."
    return Plan(
        sid=sid,
        name=record.name if record else "",
        cwd=cwd,
        arguments=flags_of(record, path) if record else [],
        agent=record.agent if record else agents.writer_of(path).name,
        resume=True,
        over_cap=over_cap,
        ours=bool(record and record.launched),
        notes=() if record else (unknown,),
    )


def resume(wanted: Plan) -> Launched:
    with files.locked(paths.jobs("sessions", "locks", f"resume-{wanted.sid[:2]}"), timeout=90):
        # Read again under the lock, so that two callers cannot both bring it back.
        if plan(wanted.sid, cwd=wanted.cwd).sid != wanted.sid:
            raise Refused(f"{wanted.sid} has moved on to another UUID; try again")
        if not transcript.find(wanted.sid, wanted.cwd):
            archive.put_back(wanted.sid)
        launched = launch.launch(wanted)
    with suppress(CouldNotLook):  # its slug's lease may have run out while it was away
        if lease.sharing():
            programs.detach([programs.ours("fleet"), "hosts", "renew"], environment.for_a_child())
    return launched


def flags_of(record: SessionRecord, its_transcript: str | None) -> list[str]:
    """For the session that carries on from it, which is to be no bolder."""
    if not agents.named(record.agent).is_wired:  # it says nothing of its mode
        return record.flags
    return flags.in_mode(record.flags, _last_mode(its_transcript, record))


def _last_mode(path: str | None, record: SessionRecord) -> str | None:
    """By its latest prompt or the latest Stop hook, whichever is later."""
    stop = record.last_stop.permission_mode if record.last_stop else None
    with suppress(CouldNotLook):
        if not stop or transcript.tail(path).mid_turn:
            prompts = (line for line in transcript.backwards(path) if isinstance(line, User))
            return next((line.permission_mode for line in prompts if line.permission_mode), stop)
    return stop
