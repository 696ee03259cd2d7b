"""`drive-gate`."""

from __future__ import annotations

import os
import time

import click

from fleettools.act import speak, wakes
from fleettools.core import files, paths, store, words
from fleettools.core.command import command, dry_run, group
from fleettools.core.log import log
from fleettools.core.verdict import Answer, CouldNotLook, Refused, WrongUsage
from fleettools.nudge import arming, gate
from fleettools.nudge.gate import Marker
from fleettools.observe import address, arguments, caller, inbound
from fleettools.records import task as tasks
from fleettools.records.post import Work

TEXT = "Deal with the next file in the queue, and remove it."


@command(example="drive-gate arm --queue ./queue")
@click.option(
    "--queue",
    type=click.Path(exists=True, file_okay=False, resolve_path=True),
    help="A folder with one file for each piece of work.",
)
@click.option("--task", metavar="SLUG", help="Instead: until fleet task check last passed.")
@arguments.sid_option
@dry_run
def arm(queue: str | None, task: str | None, sid: str | None, dry_run: bool) -> Answer:
    """Refuse a session's stops while the queue holds files, and arm a wake as well."""
    if (queue is None) == (task is None):
        raise WrongUsage("give either --queue or --task")
    if task is not None and not ((found := tasks.load(task)) and found.checks):
        raise Refused(f"{task} is no task with checks; see fleet task accept")
    speak.insist_it_can_be_woken(session := address.live_or_own(sid))
    inbound.insist_it_runs_hook(session, "Stop", "the gate")
    wanted = Marker("", "", queue or "", time.time(), task)
    queued = wanted.left()
    if dry_run:
        return Answer(words.one_line(f"OK would gate {session.name}"), **session.facts())
    earlier = arming.standing(session)
    wake = arming.wake_for(
        session,
        earlier.text if earlier else f"Carry on with the task {task}." if task else TEXT,
        Work(queue),
    )
    # A session that arms its own gate again does not start its limits again.
    wanted.thread, wanted.sid = wake.thread, wake.sid
    armed = store.load(gate.marker_path(wake.thread), Marker) if arming.is_caller(session) else None
    if not armed or (armed.queue, armed.task) != (wanted.queue, task):
        gate.arm(wanted, queued)
    notes = wakes.leave(wake)
    log("drive-gate", f"armed for {wake.sid} on {queue or task}")
    marker = gate.marker_path(wake.thread)
    left = words.count(len(queued), "check" if task else "file")
    said = f"OK {session.name} is gated on {left} by {marker}"
    return Answer(words.one_line(said), notes=notes, **session.facts(), marker=marker)


@command(example="drive-gate release --sid fix-login")
@arguments.sid_option
@dry_run
def release(sid: str | None, dry_run: bool) -> Answer:
    """Disarm the gate. Its wake stays, until nudge --stop."""
    record = address.conversation(sid).record if sid else address.live_or_own(None).lineage
    if not (record and os.path.lexists(marker := gate.marker_path(record.thread))):
        return Answer("OK no gate was armed", released=False)
    if not dry_run:
        files.remove(marker)
        log("drive-gate", f"{record.sid}: RELEASED by {caller.described(caller.session())}")
    said = f"OK the gate {'would be' if dry_run else 'is'} released; its queue is as it was"
    return Answer(said, sid=record.sid, released=not dry_run)


@command(example="drive-gate status")
@click.option("--sid", metavar="UUID", help="Only this session's.")
def status(sid: str | None) -> Answer:
    """Show the armed gates."""
    markers, problems = store.load_all(paths.jobs("drive-gate", "armed"), Marker)
    if sid:
        record = address.conversation(sid).record
        markers = [marker for marker in markers if record and marker.thread == record.thread]
    lines, gates = [], []
    for marker in markers:
        try:
            progress, queued = gate.progress_of(marker), marker.left()
        except CouldNotLook as error:
            problems.append(str(error))
            continue
        path = gate.marker_path(marker.thread)
        facts = {
            "sid": marker.sid,
            "queue": marker.queue,
            "task": marker.task,
            "files": queued,
            "marker": path,
        }
        gates.append(facts | {"blocks": progress.blocks, "released": progress.released})
        age = words.duration(time.time() - marker.armed_at)
        let_through = f"; its last stop was let through: {progress.released}" * bool(
            progress.released
        )
        lines.append(f"ARMED {marker.sid} for {age}: {marker.holding(queued)}{let_through}")
    text = "\n".join(lines) or ("" if problems else "OK no gate is armed")
    return Answer.seen(text, problems, gates=gates)


drive_gate = group(
    "drive-gate", "Keep a session working until its queue is empty.", arm, release, status
)
