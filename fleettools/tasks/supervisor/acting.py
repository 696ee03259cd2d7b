"""Carrying out one step. Each begins by looking again, under the task's lock."""

from __future__ import annotations

import time
from subprocess import Popen

from fleettools.act import environment, leave, wakes
from fleettools.core import alerts, freeze, programs
from fleettools.core.log import log
from fleettools.core.settings import Supervise
from fleettools.core.verdict import Failure, Refused
from fleettools.observe import owner
from fleettools.observe.pulse import Reading
from fleettools.records import post
from fleettools.records import task as tasks
from fleettools.records.post import Letter
from fleettools.records.session import Departure
from fleettools.records.task import Task
from fleettools.session_cap import holds
from fleettools.tasks import closing, parent, salvage
from fleettools.tasks.access import Edit
from fleettools.tasks.supervisor import handover, rule
from fleettools.tasks.supervisor.handover import AUTHOR
from fleettools.tasks.supervisor.looking import Look
from fleettools.tasks.supervisor.rule import Act, Step
from fleettools.tasks.watches import Watch

_DONE = {Act.HOLD: "held", Act.NUDGE: "nudged", Act.RESUME: "to be resumed"}
_WORDS = {
    Act.HOLD: "The task {slug} is NOT done: {why}\nPut that right{publish}, and say DONE again."
    " If the goal cannot be met as it stands, say why and run: fleet task park {slug}",
    Act.NUDGE: "The task {slug} is open, and {why}. Carry on, or say DONE if it is finished. If"
    " something is in your way, run: fleet task event {slug} TEXT",
    Act.RESUME: "Your session died with the task {slug} open. Check what your last step completed"
    " before you repeat it, then carry on.{saved}",
}


def begin_checks(task: Task) -> Popen[bytes]:
    """In a process of their own, since they can outlast a sweep."""
    checking = [programs.ours("fleet"), "task", "check", task.slug]
    return programs.detach(checking, environment.for_a_child())


def carry_out(task: Task, step: Step, watch: Watch, rules: Supervise) -> str:
    """Returns what was done. Raises if it could not be, or is no longer called for."""
    with tasks.locked(task.slug, timeout=2):
        freeze.check()
        if tasks.load(task.slug) != task:
            return "it has just changed"
        look = Look([task], rules)
        if step.act is Act.DISMISS:
            return _dismiss(look.reading(task), watch)
        if rule.decide(look.sight(task, watch), watch, rules, time.time()).act is not step.act:
            return "it has just changed"
        owner.insist_it_has_not_moved(task)
        edit = Edit(task, None, dry_run=False, author=AUTHOR)
        if step.act is Act.CLOSE:
            closing.insist_on_evidence(task)
            closing.verify(edit)
            watch.asked_at = 0
            parent.tell(task, f"is verified and closed; see fleet task status {task.slug}")
            return "verified and closed"
        if step.act is Act.HAND_OVER:
            return _hand_over(task, step, watch, look)
        return _write(edit, step, watch, look)


def _write(edit: Edit, step: Step, watch: Watch, look: Look) -> str:
    task, saved = edit.task, ""
    record = look.record(task)
    assert record
    if step.act is not Act.HOLD:
        try:
            ref = salvage.keep(task, step.why) if salvage.in_git(task) else None
            saved = f" Your uncommitted work is still there, and a copy is in {ref}." * bool(ref)
        except Failure as failure:  # the work is where it was, and its session can still save it
            log("supervise", f"{task.slug} could not be salvaged: {failure}")
    publish = f", run fleet task publish {task.slug}" * bool(task.results)
    text = _WORDS[step.act].format(slug=task.slug, why=step.why, publish=publish, saved=saved)
    key = post.REVIVE if step.act is Act.RESUME else post.SUPERVISE
    post.discard(post.letter_path(task.thread, post.SUPERVISE))
    watch.asked_at, watch.asking = time.time(), True
    wakes.leave(
        Letter(thread=task.thread, key=key, sid=record.sid, text=text, sender=AUTHOR, wake=True)
    )
    done = f"{_DONE[step.act]}: {step.why}"
    edit.note(f"it is {done}")
    return done


def _hand_over(task: Task, step: Step, watch: Watch, look: Look) -> str:
    reading, record, thread = look.reading(task), look.record(task), task.thread
    assert record
    try:
        sid = handover.hand_over(task, record, reading.session if reading else None, step.why)
    finally:
        # Also if the fresh one died while it started, or waits in a dialog.
        watch.hand_overs += task.thread != thread
    told = f"The task {task.slug} has gone to a fresh session; see fleet task status {task.slug}"
    alerts.notify(alerts.line(told, step.why))
    return f"handed over to {sid}: {step.why}"


def _dismiss(reading: Reading | None, watch: Watch) -> str:
    if reading:
        watch.asked_at, watch.asked_to_leave = time.time(), watch.asked_to_leave + 1
        try:
            leave.leave(reading.session, Departure.FINISHED, holds.insist_on_none)
        except Refused as refusal:
            return f"its session stays: {refusal}"
    return "its session has left"
