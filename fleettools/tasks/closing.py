"""Closing a task. A person's word is enough; a session's needs evidence."""

from __future__ import annotations

import time

from fleettools.act import own
from fleettools.core.verdict import CouldNotLook, Refused, Verdict
from fleettools.observe import artifacts
from fleettools.records import block, result, terms
from fleettools.records import task as tasks
from fleettools.records.task import Task, TaskState
from fleettools.records.terms import Phase
from fleettools.tasks import phases
from fleettools.tasks.access import Edit


def run_checks(task: Task) -> None:
    if task.checks:
        from fleettools.tasks import acceptance

        acceptance.run(task)


def insist_on_evidence(task: Task, *, checks: bool = True) -> None:
    """Its results are as they were published, and its checks are on record as passing."""
    if problem := artifacts.not_as_published(task):
        raise Refused(f"{task.slug} is not done: {problem}; see fleet task publish")
    if not (checks and task.checks):
        return
    if not (found := result.of(task)):
        raise Refused(f"the checks of {task.slug} have not run; see fleet task check")
    if found.verdict is not Verdict.OK:
        kind = Refused if found.verdict is Verdict.REFUSED else CouldNotLook
        raise kind(f"{task.slug} is not shown to be done: {'; '.join(map(str, found.unmet))}")


def insist_it_may_close(edit: Edit, state: TaskState) -> None:
    """If a session asks, the checks are to have been run just before."""
    task = edit.task
    if not (edit.by and task.is_open):
        return
    if state is TaskState.DONE and (left := block.of(task.slug, task.thread)):
        raise Refused(
            f"{task.slug} is not done: its block {left[0].id} is {left[0].state}, and not applied"
        )
    if state is TaskState.DONE and task.has_criterion:
        insist_on_evidence(task, checks=not edit.dry_run)
        if task.awaits_its_parent:
            edit.insist_on_another("closing it on no checks but its own")
    elif task.contract and phases.phase(task, terms.leases()) is Phase.LOST:
        raise Refused(f"{task.slug} is lost, and keeps its paths until a person abandons it")
    elif task.has_criterion:
        edit.insist_on_another("abandoning it")


def record(edit: Edit, state: TaskState) -> None:
    """Call after `insist_it_may_close`."""
    if state is TaskState.DONE and edit.by and edit.task.is_open and edit.task.checks:
        verify(edit)
    else:
        set_state(edit, state)


def verify(edit: Edit) -> None:
    """Close it on evidence that the caller has just seen, and read that back."""
    task = edit.task
    task.verified_at = time.time()
    if task.contract:
        task.contract.reach(Phase.VERIFIED)
    edit.note(f"it is verified: {', '.join(map(str, task.checks))}")
    set_state(edit, TaskState.DONE)
    if not edit.dry_run and tasks.load(task.slug) != task:
        raise CouldNotLook(f"{tasks.path(task.slug)} does not read back as it was written")


def set_state(edit: Edit, state: TaskState) -> None:
    if edit.dry_run:
        edit.task.state = state
    else:
        own.set_state(edit.task, state, edit.author)
