"""Bringing a conversation back, in its directory and with its flags."""

from __future__ import annotations

import os

from fleettools.act import launch
from fleettools.act.launch import Launched, Plan
from fleettools.core import files, paths
from fleettools.core.verdict import Refused
from fleettools.observe import address, transcript


def plan(target: str, *, cwd: str | None = None, over_cap: bool = False) -> Plan:
    sid, its_cwd, record, live = address.conversation(target)
    if live:
        raise Refused(f"{live.name} is already running; see fleet attach {sid}", **live.facts())
    if not transcript.find(sid, its_cwd):
        raise Refused(f"{sid} has no transcript: it never had a prompt, or that has been deleted")
    cwd = cwd or its_cwd
    if not os.path.isdir(cwd):
        raise Refused(f"its directory, {cwd}, has gone; name another with --cwd")
    unknown = "Its flags were never recorded, so it has your default model and permissions."
    return Plan(
        sid=sid,
        name=record.name if record else "",
        cwd=cwd,
        arguments=record.flags if record else [],
        resume=True,
        over_cap=over_cap,
        notes=() if record else (unknown,),
    )


def resume(wanted: Plan) -> Launched:
    with files.locked(paths.jobs("sessions", "locks", f"resume-{wanted.sid[:2]}"), timeout=90):
        # Read again under the lock, so that two callers cannot both bring it back.
        return launch.launch(plan(wanted.sid, cwd=wanted.cwd, over_cap=wanted.over_cap))
