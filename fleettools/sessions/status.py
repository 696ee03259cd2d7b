"""`fleet status`: the whole fleet, with whoever needs a person first."""

from __future__ import annotations

import time
from collections.abc import Mapping
from functools import cache

import click
import msgspec

from fleettools.core import process, ssh, table, words
from fleettools.core.command import command, wants_json
from fleettools.core.verdict import Answer, CouldNotLook, WrongUsage
from fleettools.observe import (
    agents,
    binding,
    changes,
    git,
    hosts,
    panes,
    pulse,
    roster,
    transcript,
    work,
)
from fleettools.observe.changes import Size
from fleettools.observe.hosts import Host
from fleettools.observe.pulse import Reading, State
from fleettools.records import accounts, meter
from fleettools.records import session as records
from fleettools.records.meter import Window
from fleettools.sessions import banner

RECENT = 7 * 86400
STYLES: dict[tuple[str, str], str] = {
    ("STATE", State.WAITING): "bold yellow",
    ("STATE", State.STALLED): "bold red",
    ("STATE", State.WALLED): "bold magenta",
    ("STATE", State.UNKNOWN): "red",
    ("STATE", State.DONE): "green",
    ("STATE", State.WORKING): "cyan",
}


class Row(msgspec.Struct, kw_only=True):
    sid: str | None
    pid: int
    name: str
    task: str | None
    thread: str | None
    agent: str = agents.USUAL
    kind: str
    state: State
    since: float | None
    evidence: str
    wakes: list[str]
    pane: str | None
    tmux_socket: str | None
    context_tokens: int | None
    context_window: int | None
    memory_bytes: int
    cwd: str
    branch: str | None
    changes: Size | None = None
    account: str | None = None
    windows: dict[str, Window] = {}
    host: str | None = None
    """Given only in a look at all hosts."""


@command(example="fleet status --json | jq -r '.sessions[].sid'")
@click.option("--ended", is_flag=True, help="List the last week's departures instead.")
@click.option("--all-hosts", is_flag=True, help="With those on each machine of hosts.ssh.")
def status(ended: bool, all_hosts: bool) -> Answer:
    """Show every session, with those that need you first."""
    if ended and all_hosts:
        raise WrongUsage("--ended is for this machine alone")
    return departures() if ended else everywhere() if all_hosts else overview()


def overview() -> Answer:
    rows, top, problems = look(once=True)
    text = "" if wants_json() else "\n\n".join(filter(None, ["\n".join(top.lines()), _text(rows)]))
    return Answer.seen(text, problems, sessions=rows, **msgspec.structs.asdict(top))


def everywhere() -> Answer:
    rows, top, problems = list[Row](), list[str](), list[str]()
    try:
        rows, own_banner, problems = look(once=True)
        top, here = (
            own_banner.lines(),
            Host(ssh.HERE, hosts.PARTIAL if problems else hosts.OK, len(rows)),
        )
    except CouldNotLook as error:
        here = Host(ssh.HERE, hosts.UNKNOWN, problem=str(error))
    for row in rows:
        row.host = here.name
    found, theirs = elsewhere()
    rank, found = [*State].index, [here, *found]
    rows = sorted(rows + theirs, key=lambda row: rank(row.state))
    problems += [f"at {host}" for host in found if host.problem]
    parts = ["\n".join([*top, *map(str, found)]), _text(rows) if rows else ""]
    return Answer.seen("\n\n".join(filter(None, parts)), problems, sessions=rows, hosts=found)


def elsewhere() -> tuple[list[Host], list[Row]]:
    found, rows = [], []
    for host, given in hosts.ask_all("sessions", "fleet", "status"):
        try:
            rows += [
                msgspec.structs.replace(x, host=host.name)
                for x in msgspec.convert(given, list[Row])
            ]
        except msgspec.ValidationError as error:
            host = Host(
                host.name, hosts.UNKNOWN, problem=f"its fleettools is of another version: {error}"
            )
        found.append(host)
    return found, rows


def look(*, once: bool = False) -> tuple[list[Row], banner.Banner, list[str]]:
    """Every session, what concerns the whole fleet, and what could not be seen.

    A look that is taken only `once` can afford to ask git, if there are few worktrees.
    """
    fleet = roster.read()
    reader, finder = pulse.Reader(with_wakes=True), panes.Finder()
    families = process.families(session.process for session in fleet.sessions)
    rows, problems = [], list(fleet.problems)
    metered, meter_of = accounts.added() or meter.any_known(), cache(meter.load)
    for reading in pulse.by_need(map(reader.read, fleet.sessions)):
        row = _row(reading, sum(p.memory for p in families[reading.session.process.pid]))
        rows.append(row)
        if row.state is State.UNKNOWN:
            problems.append(row.evidence)
        try:
            if pane := finder.find(reading.session):
                row.pane, row.tmux_socket = pane.id, pane.socket
        except CouldNotLook as error:
            problems.append(f"for panes: {error}")
        if metered:
            try:
                row.account = binding.of_session(reading.session).account
                row.windows = meter_of(row.account).windows if row.account else {}
            except CouldNotLook as error:
                problems.append(f"for accounts: {error}")
    trees = [task for task in work.tasks_of(fleet.sessions) if task.own_worktree]
    afresh = once and len(trees) <= changes.AT_ONCE
    sizes = changes.sizes(trees, older_than=0 if afresh else changes.GOOD_FOR)
    for row in rows:
        row.changes = sizes.get(row.task or "")
    top, unread = banner.read(fleet)
    return rows, top, problems + reader.problems + unread


def _row(reading: Reading, memory: int) -> Row:
    session, record = reading.session, reading.session.lineage
    return Row(
        sid=session.sid,
        pid=session.process.pid,
        name=session.name,
        task=record.task if record else None,
        thread=record.thread if record else None,
        agent=session.agent.name,
        kind=session.kind,
        state=reading.pulse.state,
        since=reading.pulse.since,
        evidence=reading.pulse.evidence,
        wakes=reading.pulse.wakes,
        pane=None,
        tmux_socket=None,
        context_tokens=reading.tail.context if reading.tail else None,
        context_window=record.context_window if record else None,
        memory_bytes=memory,
        cwd=session.cwd,
        branch=git.branch(session.cwd) if session.cwd else None,
    )


def _text(rows: list[Row]) -> str:
    if not rows:
        return "No sessions are running. Start one with: start-operator SLUG --goal TEXT"
    now = time.time()
    needy = [row for row in rows if row.state.needs_a_person]
    memory = words.size(sum(row.memory_bytes for row in rows))
    summary = f"{words.count(len(rows), 'session')}, {memory}"
    if needy:
        summary += f"; {len(needy)} waiting for you: fleet attach --next"
    reasons = [words.one_line(f"{row.name}: {row.evidence}") for row in needy]
    cells = [
        [
            row.name,
            row.state,
            words.duration(now - row.since) if row.since else "?",
            words.context(row.context_tokens, row.context_window),
            words.size(row.memory_bytes),
            words.short_path(row.cwd),
            " ".join(str(each) for each in (row.branch, row.changes) if each),
            row.sid or "?",
        ]
        for row in rows
    ]
    headings = ["NAME", "STATE", "FOR", "CONTEXT", "MEMORY", "DIRECTORY", "BRANCH", "UUID"]
    if any(row.account for row in rows):
        shown = (binding.brief(r.account, r.windows) if r.account else "?" for r in rows)
        cells = [[*row[:5], account, *row[5:]] for row, account in zip(cells, shown, strict=True)]
        headings.insert(5, "ACCOUNT")
    if any(row.agent != agents.USUAL for row in rows):
        cells = [[row[0], each.agent, *row[1:]] for row, each in zip(cells, rows, strict=True)]
        headings.insert(1, "AGENT")
    if any(row.host for row in rows):
        cells = [[each.host or "", *row] for row, each in zip(cells, rows, strict=True)]
        headings.insert(0, "HOST")
    listing = table.render(headings, cells, STYLES, spare="UUID")
    return "\n".join([summary, *(f"  {reason}" for reason in reasons), "", listing])


def departures() -> Answer:
    fleet, finder, now = roster.read(), transcript.Finder(), time.time()
    back = fleet.conversations
    departed, problems = records.ended(since=now - RECENT)
    found: list[Mapping[str, object]] = []
    cells = []
    for record in departed:
        at = records.ended_at(record)
        if not record.ending or now - at > RECENT or back & {record.sid, record.thread}:
            continue
        resume = f"session-resume {record.sid}" if finder.find(record.sid, record.cwd) else None
        reason = record.ending.reason
        facts = {"sid": record.sid, "name": record.name, "task": record.task, "cwd": record.cwd}
        found.append(facts | {"ended_at": at, "reason": reason, "resume": resume})
        cells.append((record.name, words.duration(now - at), reason, resume or "(no conversation)"))
    text = table.render(("NAME", "AGO", "WHY", "TO RESUME"), cells, whole="TO RESUME")
    text = text if cells else "No session has ended in the last week."
    return Answer.seen(text, fleet.problems + problems, sessions=found)
