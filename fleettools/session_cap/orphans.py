"""`session-cap orphans`: processes that outlived the session that started them."""

from __future__ import annotations

import os
from contextlib import suppress

import click
import msgspec

from fleettools.core import paths, process, table, words
from fleettools.core.command import command, dry_run
from fleettools.core.log import log
from fleettools.core.process import Process
from fleettools.core.verdict import Answer, CouldNotLook, Refused, WrongUsage
from fleettools.observe import caller, roster

GRACE = 5.0
MULTIPLEXERS = ("tmux", "screen", "zellij")


class Orphan(msgspec.Struct, frozen=True):
    process: Process
    sid: str
    program: str
    """Only its name, because a command line can hold secrets."""

    def facts(self) -> dict[str, object]:
        found = self.process
        return {
            "pid": found.pid,
            "sid": self.sid,
            "program": self.program,
            "memory_bytes": found.memory,
        }


@command(example="session-cap orphans --end 4242 4250")
@click.option("--end", is_flag=True, help="End them all, or those with the given pids.")
@click.argument("pids", nargs=-1, type=int, metavar="[PID...]")
@dry_run
def orphans(end: bool, pids: tuple[int, ...], dry_run: bool) -> Answer:
    """Name the processes that outlived their session, with their memory."""
    if pids and not end:
        raise WrongUsage("pids are for --end")
    found = [orphan for orphan in find() if not pids or orphan.process.pid in pids]
    if strangers := set(pids) - {orphan.process.pid for orphan in found}:
        raise Refused(f"{min(strangers)} is not an orphan of a session; nothing was ended")
    memory = words.size(sum(orphan.process.memory for orphan in found))
    summary = f"{words.count(len(found), 'orphan')}, {memory}"
    if end and not dry_run:
        caller.insist_on_no_session("--end")
        _end(found)
        summary = f"ended {summary}"
    elif end:
        summary = f"would end {summary}"
    elif found:
        summary += "; to end them: session-cap orphans --end [PID...]"
    rows = [(str(o.process.pid), words.size(o.process.memory), o.program, o.sid) for o in found]
    listing = [table.render(("PID", "MEMORY", "PROGRAM", "SESSION"), rows)] if rows else []
    return Answer("\n".join([f"OK {summary}", *listing]), orphans=[o.facts() for o in found])


def find() -> list[Orphan]:
    """Only what is positively known: it carries the variables of this fleet's dead session."""
    fleet = roster.read()
    if hidden := [s.problem for s in fleet.sessions if s.problem]:
        raise CouldNotLook(f"a session that cannot be seen may own them: {hidden[0]}")
    marked = [orphan for each in process.everything() if (orphan := _marked(each))]
    # A tmux server that was started inside a session hands its variables to every pane.
    servers = [orphan.process for orphan in marked if orphan.program.startswith(MULTIPLEXERS)]
    sessions, me = [session.process for session in fleet.sessions], process.me()
    spared = {p.pid for family in process.families(sessions + servers).values() for p in family}
    spared |= {above.pid for each in (me, *sessions) for above in process.ancestors(each)}
    owners = {session.sid: session.process for session in fleet.sessions}
    found = [
        orphan
        for orphan in marked
        if orphan.process.pid not in {me.pid, *spared} and not _owned(orphan, owners)
    ]
    return sorted(found, key=lambda orphan: -orphan.process.memory)


def _marked(running: Process) -> Orphan | None:
    variable = process.variables(running.pid)
    if not (sid := variable("CLAUDE_CODE_SESSION_ID")):
        return None
    if paths.is_home_of(variable):
        with suppress(CouldNotLook):
            return Orphan(running, sid, process.name(running.pid))
    return None


def _owned(orphan: Orphan, owners: dict[str | None, Process]) -> bool:
    """A pid that was reused, or a conversation that was resumed, is younger than the orphan."""
    pid = orphan.process.pid
    # An MCP server is not told its session's pid, but the inbox is named after that.
    inbox = os.path.basename(process.variable(pid, "CLAUDE_CODE_MESSAGING_SOCKET") or "")
    told = process.variable(pid, "CLAUDE_PID") or inbox.removesuffix(".sock")
    owner = process.find(int(told)) if told.isdecimal() else owners.get(orphan.sid)
    return owner is not None and owner.started_at <= orphan.process.started_at + 0.05


def _end(found: list[Orphan]) -> None:
    doomed = [orphan.process.identity for orphan in found]
    for orphan in found:
        log("session-cap", f"ORPHANS ending {orphan.program} {orphan.process.pid} of {orphan.sid}")
    process.end(doomed, patience=GRACE)
