"""Why a session may not expire. A `Gatherer` looks, and `holds` decides."""

from __future__ import annotations

from contextlib import suppress

import msgspec

from fleettools.core import files, freeze, paths, process, store, words
from fleettools.core.verdict import CouldNotLook, Refused
from fleettools.observe import panes, transcript
from fleettools.observe.pulse import Reading, State
from fleettools.observe.roster import Session
from fleettools.records import attempt as attempts
from fleettools.records import post
from fleettools.records import task as tasks
from fleettools.records.markers import PINNED
from fleettools.records.post import Letter
from fleettools.records.task import Task, TaskState

REDRAW = 15.0
"""Seconds after a turn for which Claude Code goes on changing its screen."""
OUTPUT_COUNTS_FOR = 3600
"""A clock in a status line, or a notice of an update, changes the screen for ever."""


class Facts(msgspec.Struct, frozen=True, kw_only=True):
    state: State
    background: tuple[str, ...] = ()
    started_at: float
    last_turn: float | None
    tmux_activity: float | None
    attached: bool = False
    pinned: bool = False
    mail: bool = False
    task: Task | None = None


def holds(facts: Facts, now: float, window: float) -> list[str]:
    """Empty if it may expire."""
    found = {
        "it is pinned": facts.pinned,
        "it has undelivered mail": facts.mail,
        "a client is attached": facts.attached,
        f"it is {facts.state}": facts.state not in (State.IDLE, State.DONE, State.WALLED),
        f"it has {' and '.join(facts.background)}": facts.background,
    }
    if task := facts.task:
        found[f"its task, {task.slug}, is active"] = task.state is TaskState.ACTIVE
    clocks = {
        "its last turn was": facts.last_turn,
        "its tmux activity was": facts.tmux_activity,
        "it started": facts.started_at,
    }
    if task and task.state is TaskState.AWAITING_HUMAN:
        clocks[f"its task, {task.slug}, became awaiting-human"] = task.updated_at
    recent = [(what, now - at) for what, at in clocks.items() if at and now - at < window]
    reasons = [reason for reason, holding in found.items() if holding]
    return reasons + [f"{what} {words.duration(age)} ago" for what, age in recent]


def insist_on_none(reading: Reading) -> None:
    """For a session whose work is over, and that therefore need not have been idle for long."""
    freeze.check()
    if reasons := holds(Gatherer().facts(reading), float("inf"), window=0):
        raise Refused("; ".join(reasons))


def ignored(facts: Facts, now: float) -> list[str]:
    """Holds that have lapsed, to be named when the session expires in spite of them."""
    if not (facts.task and facts.task.state is TaskState.AWAITING_HUMAN):
        return []
    age = words.duration(now - facts.task.updated_at)
    return [f"its task, {facts.task.slug}, has been awaiting-human for {age}"]


class Gatherer:
    """Keep one for a single look at the fleet."""

    def __init__(self) -> None:
        self._panes, self._transcripts = panes.Finder(), transcript.Finder()
        self._pinned, self._mail = set(PINNED.all()), post.index(Letter)

    def facts(self, reading: Reading) -> Facts:
        session, record = reading.session, reading.session.lineage
        if reading.pulse.state is State.UNKNOWN or not session.sid:
            raise CouldNotLook(reading.pulse.evidence)
        last_turn, idle_wake = transcript.last_real_turn(
            self._transcripts.find(session.sid, session.cwd)
        )
        activity = None
        if pane := self._panes.find(session):
            from_our_wake = idle_wake and pane.output_at <= idle_wake + REDRAW
            used_at = max(pane.input_at, last_turn or 0, session.process.started_at)
            output_at = 0 if from_our_wake else min(pane.output_at, used_at + OUTPUT_COUNTS_FOR)
            activity = 1 + max(pane.input_at, output_at)  # tmux rounds down to a whole second
        return Facts(
            state=reading.pulse.state,
            background=reading.pulse.background,
            started_at=session.process.started_at,
            last_turn=last_turn,
            tmux_activity=activity,
            attached=pane.clients > 0 if pane else _has_viewer(session),
            pinned=bool(record and record.thread in self._pinned) or pinned_in_claude_code(session),
            mail=attempts.any_for(session.sid) or bool(record and record.thread in self._mail),
            # Even when no hook has linked its latest UUID, it may be this task's session.
            task=tasks.of_session(session.record),
        )


def pinned_in_claude_code(session: Session) -> bool:
    path = paths.jobs("pins.json")
    pins = store.parse((files.read_text(path) or "").strip() or "[]", list[str], path)
    sids = session.record.sids if session.record else []
    ids = [session.sid, session.entry and session.entry.job_id, *sids]
    return any(known.startswith(pin) for known in ids if known for pin in pins if pin)


def _has_viewer(session: Session) -> bool:
    """A background session's client is a `claude attach` in some terminal."""
    if not (job := session.entry and session.entry.job_id):
        return False
    for other in process.everything():
        with suppress(CouldNotLook):
            words_given = process.arguments(other.pid) if other.terminal else []
            if "attach" in words_given and any(word.startswith(job) for word in words_given):
                return True
    return False
