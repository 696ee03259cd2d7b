"""Bringing a conversation back, in its directory and with its flags."""

from __future__ import annotations

import os

from fleettools.act import launch
from fleettools.act.launch import Launched, Plan
from fleettools.core import files, paths
from fleettools.core.verdict import Refused
from fleettools.observe import address, transcript
from fleettools.records import archive


class Impossible(Refused):
    """Trying again will not help."""


def plan(target: str, *, cwd: str | None = None, over_cap: bool = False) -> Plan:
    sid, its_cwd, record, live = found = address.conversation(target)
    if live:
        raise Refused(f"{live.name} is already running; see fleet attach {sid}", **live.facts())
    if not found.transcript():
        raise Impossible(
            f"{sid} has no transcript: it never had a prompt, or that has been deleted"
        )
    cwd = cwd or its_cwd
    if not os.path.isdir(cwd):
        raise Impossible(f"its directory, {cwd}, has gone; name another with --cwd")
    unknown = "Its flags were never recorded, so it has your default model and permissions."
    return Plan(
        sid=sid,
        name=record.name if record else "",
        cwd=cwd,
        arguments=record.flags if record else [],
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
        return launch.launch(wanted)
