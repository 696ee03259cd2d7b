"""`fleet write-guard`."""

from __future__ import annotations

import os
import time

import click

from fleettools.act import track
from fleettools.core import given, words
from fleettools.core.command import command, dry_run, group, seconds
from fleettools.core.log import log
from fleettools.core.verdict import Answer, Refused, WrongUsage
from fleettools.observe import address, arguments, caller, inbound
from fleettools.observe.roster import Session
from fleettools.records import write_guard as guards
from fleettools.records.write_guard import Bypass

LONGEST = 24 * 3600


@command(example="fleet write-guard on ~/project")
@click.argument(
    "folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, resolve_path=True)
)
@arguments.sid_option
@dry_run
def on(folder: str, sid: str | None, dry_run: bool) -> Answer:
    """Make a tree read-only to a session's file tools. Shell commands are not covered."""
    session = address.live_or_own(sid)
    inbound.insist_it_runs_hook(session, "PreToolUse", "the guard")
    if not dry_run:
        guards.protect(track.record_of(session).thread, folder)
    return _done(session, f"{folder} {'would be' if dry_run else 'is'} read-only", dry_run)


@command(example="fleet write-guard off --sid architect")
@arguments.sid_option
@dry_run
def off(sid: str | None, dry_run: bool) -> Answer:
    """Lift a session's guard."""
    session = address.live_or_own(sid)
    if not dry_run:
        guards.lift(track.record_of(session).thread)
    return _done(session, f"the guard {'would be' if dry_run else 'is'} off", dry_run)


@command(example='fleet write-guard bypass CHANGELOG.md --for 1h --reason "release notes"')
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option("--for", "for_", callback=seconds, default="1h", metavar="T", help="A day at most.")
@click.option("--reason", required=True, help="It goes in the log, with every write.")
@arguments.sid_option
@dry_run
def bypass(
    paths: tuple[str, ...], for_: float, reason: str, sid: str | None, dry_run: bool
) -> Answer:
    """Allow writes to these files or folders, for a while."""
    if for_ > LONGEST or "" in paths:
        raise WrongUsage("a bypass names its paths, and lasts a day at most")
    reason, session = given.text(reason, "the reason", 1000), address.live_or_own(sid)
    if not (session.lineage and guards.load(session.lineage.thread)):
        raise Refused(f"{session.name} is under no guard")
    real, now = [os.path.realpath(path) for path in paths], time.time()
    if not dry_run:
        with guards.editing(session.lineage.thread) as guard:
            lasting = [each for each in guard.bypasses if each.until > now]
            guard.bypasses = [*lasting, Bypass(real, now + for_, reason)]
    allowed = (
        f"{', '.join(real)} {'could' if dry_run else 'can'} be written for {words.duration(for_)}"
    )
    return _done(session, f"{allowed}: {reason}", dry_run)


def _done(session: Session, what: str, dry_run: bool) -> Answer:
    if not dry_run:
        log("write-guard", f"{session.sid}: {what}; by {caller.described(caller.session())}")
    return Answer(words.one_line(f"OK for {session.name}, {what}"), **session.facts())


write_guard = group(
    "write-guard", "Make a project read-only to one session's file tools.", on, off, bypass
)
