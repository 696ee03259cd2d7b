"""Every live session: what each agent says of itself, checked against the process table."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from typing import Any

import msgspec

from fleettools.core import files, paths, process
from fleettools.core.process import Process
from fleettools.core.verdict import CouldNotLook, Refused
from fleettools.observe import agents
from fleettools.observe import entry as entries
from fleettools.observe.agents import Agent
from fleettools.observe.entry import CLOCK_SLACK, Entry
from fleettools.records import session as records
from fleettools.records.session import SessionRecord

HELPER = "FLEET_HELPER"
UNFOLLOWED = (
    "changed conversation, and no hook said how; run operator-here in it,"
    " and fleet up if it is Claude Code"
)


class Session(msgspec.Struct):
    process: Process
    entry: Entry | None
    """None while it starts or leaves, and when its file cannot be read."""
    record: SessionRecord | None
    problem: str | None = None
    """Why there is no entry when there should be, or why our own record cannot be read."""

    @property
    def agent(self) -> Agent:
        return agents.named(self.record.agent if self.record else agents.USUAL)

    @property
    def sid(self) -> str | None:
        if self.entry:
            return self.entry.session_id
        return self.record.sid if self.record else None

    @property
    def lineage(self) -> SessionRecord | None:
        """Our record, unless the session changed conversation without a hook telling us."""
        return self.record if self.record and self.record.sid == self.sid else None

    @property
    def name(self) -> str:
        theirs, ours = self.entry and self.entry.name, self.record and self.record.name
        # Claude Code makes a name up, and shows it for a moment even when it was given one.
        derived = self.entry and self.entry.name_source == "derived"
        return (ours if derived else theirs) or theirs or ours or f"pid {self.process.pid}"

    @property
    def cwd(self) -> str:
        known = self.entry or self.record
        return known.cwd if known else ""

    @property
    def kind(self) -> str:
        """`interactive`, `background` (`claude --bg`) or `print` (`claude -p` and the SDK)."""
        if self.entry and self.entry.kind == "bg":
            return "background"
        return "print" if self.entry and self.entry.entrypoint != "cli" else "interactive"

    @property
    def is_helper(self) -> bool:
        """A tool's own short `claude -p` call, which takes memory but no slot."""
        return self.kind == "print" and process.variable(self.process.pid, HELPER) == "1"

    @property
    def label(self) -> str:
        """For alerts. A name will not do: Claude Code can make one out of a prompt."""
        return (self.lineage and self.lineage.task) or self.sid or f"pid {self.process.pid}"

    def insist_it_is_wired(self, what: str) -> None:
        if not self.agent.is_wired:
            raise Refused(f"{what} is not for {self.name}, which runs {self.agent.title}")

    def facts(self) -> dict[str, Any]:
        return {"sid": self.sid, "pid": self.process.pid, "name": self.name}


class Roster(msgspec.Struct):
    sessions: list[Session]
    record_problems: list[str]
    """Our own records that cannot be read. Their sessions are listed, with that problem."""

    @property
    def conversations(self) -> set[str | None]:
        """Every live UUID and thread."""
        threads = (s.record.thread for s in self.sessions if s.record)
        return {*(s.sid for s in self.sessions), *threads}

    @property
    def problems(self) -> list[str]:
        return [s.problem for s in self.sessions if s.problem] + self.record_problems


def _insist_on_sight() -> None:
    """An agent's sandbox hides every other process, so all sessions would seem dead."""
    if os.environ.get(agents.INSIDE, "").startswith("pid:") and (
        os.environ[agents.INSIDE] != process.namespace()
    ):
        raise CouldNotLook("the agent's sandbox hides all sessions; run this command outside it")
    if sys.platform == "linux" and (pid := os.environ.get("CLAUDE_PID", "")).isdecimal():
        domain = None
        with suppress(CouldNotLook):  # `read` reports it
            domain = (own := entries.load(paths.home("sessions", f"{pid}.json"))) and own.pid_domain
        if domain and "pid:[" in domain and not domain.endswith(process.namespace()):
            raise CouldNotLook(
                "Claude Code's sandbox hides all sessions from this command; add the command to"
                " sandbox.excludedCommands in settings.json"
            )


def read() -> Roster:
    _insist_on_sight()
    ours, problems = records.live()
    by_pid = {record.process.pid: record for record in ours}
    stems = (name.removesuffix(".json") for name in files.names(paths.home("sessions")))
    pids = {int(stem) for stem in stems if stem.isdecimal()} | by_pid.keys()
    running = filter(None, map(process.find, sorted(pids)))
    sessions = (
        of_process(each.pid)
        if problems and each.pid not in by_pid
        else _session(each, by_pid.get(each.pid))
        for each in running
    )
    return Roster(list(filter(None, sessions)), problems)


def of_process(pid: int) -> Session | None:
    if not (running := process.find(pid)):
        _insist_on_sight()
        return None
    try:
        record = records.of_pid(pid)
    except CouldNotLook as error:
        # Without its record, it would seem to have no pin, no task and no cron.
        if session := _session(running, None):
            session.problem = str(error)
        return session
    return _session(running, record)


def again(session: Session) -> Session | None:
    """The same process, read afresh; None once it has gone."""
    now = of_process(session.process.pid)
    return now if now and now.process.start == session.process.start else None


def _session(running: Process, record: SessionRecord | None) -> Session | None:
    if record and record.process != running.identity:
        record = None
    agent = agents.named(record.agent if record else agents.USUAL)
    try:
        entry = agent.entry(running, record)
    except CouldNotLook as error:
        with suppress(OSError):
            written_at = os.path.getmtime(agent.source(running))
            if not record and written_at < running.started_at - CLOCK_SLACK:
                return None  # left by an earlier process with this pid
        return Session(running, None, record, str(error))
    if entry and entry.describes(running):
        if (
            record and record.sid in entry.follows and record.sid != entry.session_id
        ):  # `track` writes this down
            record.sids.append(entry.session_id)
        return None if entry.spare else Session(running, entry, record)
    if record and record.registered:
        missing = f"{agent.source(running)} is missing, though its process runs"
        return Session(running, None, record, missing)
    return Session(running, None, record) if record else None
