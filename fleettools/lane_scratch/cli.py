"""`lane-scratch`."""

from __future__ import annotations

import os
import shutil
import tempfile
import time

import click

from fleettools.core import files, paths, words
from fleettools.core.command import command, dry_run
from fleettools.core.verdict import Answer, CouldNotLook, Refused, Verdict, WrongUsage
from fleettools.lane_scratch import lanes
from fleettools.observe import address, arguments, inbound, roster
from fleettools.observe.roster import Session
from fleettools.records import task as tasks

KEEP = 30 * 86400


@command(example='echo "$summary" > "$(lane-scratch A1)/pr-body.md"')
@click.argument("item", required=False)
@click.option("--root", is_flag=True, help="Print the session's scratch folder itself.")
@click.option("--check", is_flag=True, help="Say what the guard has seen; exit 2 if nothing.")
@arguments.sid_option
@dry_run
def lane_scratch(
    item: str | None, root: bool, check: bool, sid: str | None, dry_run: bool
) -> Answer:
    """Make and print a private folder for one sub-agent's work: the same one each time.

    From then on, sub-agents cannot overwrite each other's scratch files.
    """
    if sum((item is not None, root, check)) != 1:
        raise WrongUsage("give an ITEM, or --root, or --check")
    if item is not None:
        tasks.check_name(item, "an item", ())
    session = address.live_or_own(sid)
    if not (sid := session.sid):
        raise CouldNotLook(f"{session.name} has no UUID yet")
    if check:
        return _check(sid)
    folder = scratch = lanes.root_of(sid) or _scratch_of(session, sid)
    notes = []
    if item is not None:
        tasks.check_name(item, "an item", files.names(f"{scratch}/lanes"))
        folder = f"{scratch}/lanes/{item}"
        try:
            session.insist_it_is_wired("The guard on it")
            inbound.insist_on_hook("PreToolUse", "The guard on it")
        except Refused as unwired:
            notes.append(str(unwired))
    if not dry_run:
        files.make_folder(folder)
        if item is not None and not lanes.root_of(sid):
            _prune()
            files.replace(lanes.state(sid, "root"), os.fsencode(scratch))
    return Answer(folder, notes=notes, path=folder, root=scratch)


def _scratch_of(session: Session, sid: str) -> str:
    if session.lineage and session.lineage.scratch:
        return os.path.realpath(session.lineage.scratch)
    # Not under ~/.claude, where Claude Code asks before every write.
    ours = os.path.join(os.path.realpath(tempfile.gettempdir()), f"fleet-scratch-{os.getuid()}")
    files.make_folder(ours)
    if os.lstat(ours).st_uid != os.getuid() or os.path.islink(ours):
        raise CouldNotLook(f"{ours} is somebody else's")
    return os.path.join(ours, sid)


def _prune() -> None:
    live = roster.read().conversations
    for sid in set(files.names(paths.jobs("lane-scratch"))) - live:
        with files.trying("remove", lanes.state(sid)):
            if time.time() - os.path.getmtime(lanes.state(sid)) > KEEP:
                shutil.rmtree(lanes.state(sid))


def _check(sid: str) -> Answer:
    if not (writes := lanes.ledger(sid)):
        raise CouldNotLook("no write has been recorded, which does not show that none collided")
    refused = sum(bool(write["refused"]) for write in writes)
    untold = [write for write in writes if not write["writer"]]
    doubtful = sorted({str(write["path"]) for write in untold if write["over"]})
    verdict = Verdict.REFUSED if doubtful else Verdict.OK
    text = f"{words.count(len(writes), 'write')}, {refused} refused, {len(untold)} by nobody known"
    text += f"; these may have been overwritten: {words.some(doubtful)}" if doubtful else ""
    return Answer(
        f"{verdict.heading} {text}",
        verdict=verdict,
        writes=len(writes),
        refused=refused,
        doubtful=doubtful,
    )
