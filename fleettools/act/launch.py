"""The one way in: every start and every resume passes through `launch`, and so through the cap."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable
from contextlib import nullcontext, suppress
from itertools import dropwhile
from typing import Any

import msgspec

from fleettools.act import admit, boot, environment, track
from fleettools.core import clock, files, process, programs, tmux, words
from fleettools.core.log import log
from fleettools.core.tmux import Pane
from fleettools.core.verdict import Answer, CouldNotLook, Failure, Refused
from fleettools.observe import agents, pulse, roster, screen, transcript
from fleettools.observe.lines import Assistant, User
from fleettools.records import accounts
from fleettools.records import session as records
from fleettools.records.session import Place, SessionRecord

READY_TIMEOUT = 60.0
PATIENCE = 1.5
"""Seconds for which a dialog must last, or a first request go unrefused, to be believed."""


class Plan(msgspec.Struct, frozen=True, kw_only=True):
    sid: str
    name: str
    cwd: str
    arguments: list[str]
    agent: str = agents.USUAL
    resume: bool = False
    prompt: str | None = None
    task: str | None = None
    variables: dict[str, str] = msgspec.field(default_factory=dict)
    over_cap: bool = False
    ours: bool = True
    """False for a conversation that a person began by hand, which does not expire."""
    unattended: bool = False
    """Nobody's shell asked for it, so the tmux server's environment comes before ours."""
    account: str | None = None
    """By default, the best."""
    inherited: dict[str, str] | None = None
    """The environment of the process that it replaces, in place of the caller's."""
    pane: Pane | None = None
    """The pane of that process."""
    socket: str | None = None
    place: Place | None = None
    """Where it was, if it is to go back there."""
    notes: tuple[str, ...] = ()


class Launched(msgspec.Struct, frozen=True):
    plan: Plan
    record: SessionRecord
    pane: Pane
    notes: list[str]

    def facts(self) -> dict[str, Any]:
        where = {"pane": self.pane.id, "tmux_socket": self.pane.socket, "cwd": self.plan.cwd}
        return {"sid": self.plan.sid, "pid": self.pane.pid, "name": self.plan.name} | where

    def answer(self) -> Answer:
        verb = "resumed" if self.plan.resume else "started"
        text = f"OK {verb} {self.plan.name} {self.plan.sid} in pane {self.pane.id}"
        return Answer(words.one_line(text), notes=self.notes, **self.facts())


class DiedStarting(Refused):
    """It exited before it took a prompt. Nothing of it is left."""


def left_running(failure: Failure) -> bool:
    """Whether a start that failed so has left a session, which waits for a person or a reset."""
    return "pane" in failure.data and not isinstance(failure, DiedStarting)


def rehearse(plan: Plan, ahead: int = 0) -> Answer:
    """Check everything that could stop `launch` after `ahead` other starts, and start nothing."""
    notes = [*plan.notes, *admit.enforce(admit.look(ahead=ahead), over_cap=plan.over_cap)]
    _command(plan)
    verb = "resume" if plan.resume else "start"
    text = f"OK would {verb} {plan.name or plan.sid} in {plan.cwd}"
    return Answer(words.one_line(text), notes=notes, name=plan.name, cwd=plan.cwd)


def launch(
    plan: Plan, on_start: Callable[[Launched], object] | None = None, *, reserved: bool = False
) -> Launched:
    """Start a session and wait until it has taken its prompt, or with none, until it is ready.

    With `reserved`, the caller holds its slot already, from `admit.slot`.
    """
    history = transcript.length(transcript.find(plan.sid, plan.cwd)) if plan.resume else 0
    no_notes: list[str] = []
    with (
        nullcontext(no_notes) if reserved else admit.slot(plan.sid, over_cap=plan.over_cap) as notes
    ):
        launched = _start(plan, [*plan.notes, *notes], on_start)
    log("launch", f"{'resumed' if plan.resume else 'started'} {plan.sid} ({plan.name})")
    try:
        launched = _await_ready(launched, history)
    except Failure as failure:
        failure.notes += launched.notes
        failure.data |= launched.facts()
        raise
    # The SessionStart hook can run before the roster file exists, or not at all.
    records.amend(launched.record.process, registered=True)
    return launched


def _command(plan: Plan) -> list[str]:
    programs.find("tmux")
    agent = agents.named(plan.agent)
    its_own = agent.command(plan.sid, plan.name, plan.arguments, plan.prompt, resume=plan.resume)
    command = [programs.find(agent.name), *its_own]
    # With an API key, or a token that is none of the accounts', it comes back as it was.
    if not (agent.is_wired and accounts.added()) or (plan.inherited and not plan.account):
        return command
    account = ["--account", plan.account] if plan.account else []
    return [programs.ours("ccswitch"), "exec", *account, "--", *command]


def _start(plan: Plan, notes: list[str], on_start: Callable[[Launched], object] | None) -> Launched:
    env = environment.for_a_child(plan.inherited or os.environ)
    # A session hides its token from its shell. As with plain tmux, the server's then applies.
    hidden = {"CLAUDE_CODE_OAUTH_TOKEN"} - env.keys() if "CLAUDECODE" in os.environ else set()
    if plan.unattended:
        hidden = environment.of_server(plan.socket)
    marked = {} if agents.named(plan.agent).is_wired else {agents.INSIDE: process.namespace()}
    orders = {
        "command": _command(plan),
        "cwd": plan.cwd,
        "env": env | marked | plan.variables,
        "from_server": [*hidden],
    }
    with files.scratch() as private, files.locked(f"{private}/{boot.LOCK}"):
        path = os.path.join(private, "orders.json")
        runner = [sys.executable, "-I", "-S", boot.__file__, path]
        pane = (
            tmux.respawn(plan.pane, runner)
            if plan.pane
            else tmux.new_pane(
                runner,
                plan.cwd,
                env,
                session=plan.place.session if plan.place else plan.name,
                window=plan.place.window if plan.place else plan.name,
                socket=plan.socket,
                join=plan.place is not None,
            )
        )
        launched = _record(plan, pane, notes)
        try:
            if on_start:
                on_start(launched)
        except Failure:  # as when another machine has just taken its slug; with no orders, it ends
            records.forget(launched.record, resumed=plan.resume)
            raise
        files.replace(path, json.dumps(orders).encode())
        for _ in clock.ticks(READY_TIMEOUT, every=0.005):
            if not (os.path.exists(path) and launched.record.process.alive()):
                break
    return launched


def _record(plan: Plan, pane: Pane, notes: list[str]) -> Launched:
    if not (running := process.find(pane.pid)):
        raise _died(pane, plan.agent)
    identity, kept = running.identity, agents.named(plan.agent).lasting(plan.arguments)

    def describe(early: SessionRecord | None) -> SessionRecord:
        record = early or records.begin(identity, plan.sid, plan.cwd, kept)
        record.name, record.task = plan.name, plan.task or record.task
        record.launched, record.tmux_socket, record.agent = plan.ours, pane.socket, plan.agent
        record.place = track.place_of(pane)
        return record

    return Launched(plan, records.update(identity, describe), pane, notes)


def _await_ready(launched: Launched, history: int) -> Launched:
    """Returns it under the UUID that it has come to have."""
    plan, pane, agent = launched.plan, launched.pane, agents.named(launched.plan.agent)
    follower = transcript.Follower(plan.sid, plan.cwd, history)
    attach = f"run: fleet attach {plan.sid}"
    asking_since = taken_since = float("inf")
    for spent in clock.ticks(READY_TIMEOUT):
        if not launched.record.process.alive():
            records.forget(launched.record, resumed=plan.resume)
            raise _died(pane, plan.agent)
        session = roster.of_process(pane.pid)
        entry = session and session.entry
        if session and entry and not (agent.is_wired or launched.record.registered):
            launched = _under_its_own_uuid(launched, track.note(session, entry.session_id))
            follower = transcript.Follower(launched.plan.sid, plan.cwd, history)
        lines = follower.lines() if plan.prompt else []
        # A resume may first close the turn that was cut off, with lines of its own.
        lines = list(dropwhile(lambda x: not (isinstance(x, User) and x.opens_turn), lines))
        if lines:
            taken_since = min(taken_since, spent)
            reply = next((line for line in lines if isinstance(line, Assistant)), None)
            if reply and reply.is_api_error_message:
                raise Refused(f"{plan.name} could not begin: {reply.message.text}; {attach}")
            if reply or spent - taken_since > PATIENCE:
                return launched
            continue
        shown = screen.read(pane, agent) if entry or spent > PATIENCE else None
        if entry and shown and shown.draft is not None and not plan.prompt:
            if shown.logged_out:
                raise Refused(f"{plan.name} is not logged in; {attach}")
            if session and not pulse.read(session).pulse.state.in_turn:
                return launched
        asking_since = min(asking_since, spent) if shown and shown.question else float("inf")
        if shown and spent - asking_since > PATIENCE:
            raise Refused(f"{plan.name} is asking {shown.question}; to answer, {attach}")
    raise CouldNotLook(f"{plan.name} was not ready after {READY_TIMEOUT:g}s; {attach}")


def _under_its_own_uuid(launched: Launched, record: SessionRecord) -> Launched:
    plan = msgspec.structs.replace(launched.plan, sid=record.sid)
    return msgspec.structs.replace(launched, plan=plan, record=record)


def _died(pane: Pane, agent: str) -> DiedStarting:
    said = ""
    with suppress(CouldNotLook):
        said = tmux.last_words(pane)
        tmux.kill(pane)
    return DiedStarting(f"{agent} exited while starting: {said or 'it gave no reason'}")
