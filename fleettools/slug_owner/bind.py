"""`operator-here`."""

from __future__ import annotations

import time

import click

from fleettools.act import dispatch, own, track, wakes
from fleettools.core import words
from fleettools.core.command import command, dry_run
from fleettools.core.log import log
from fleettools.core.verdict import Answer, CouldNotLook, Refused
from fleettools.observe import caller, owner, work
from fleettools.observe.owner import Life, Owner
from fleettools.observe.roster import Session
from fleettools.records import lease
from fleettools.records import session as records
from fleettools.records import task as tasks
from fleettools.records.board import setup
from fleettools.records.post import Letter
from fleettools.records.task import Task, TaskState


@command(example="operator-here fix-login")
@click.argument("slug")
@click.option("--supersede", is_flag=True, help="Take it even from an owner that may be alive.")
@dry_run
def operator_here(slug: str, supersede: bool, dry_run: bool) -> Answer:
    """Make the session that you are in the owner of a task.

    It takes over from a dead owner. For a live or unknown one it exits 9, and writes nothing.
    """
    tasks.check_new_slug(slug)
    setup.insist_none_is_waiting(slug)
    if not (session := caller.session()):
        raise CouldNotLook("this is not inside a session")
    _check_free(slug, session, supersede)  # most refusals need no lock
    notes: list[str] = []
    if dry_run:
        return Answer(f"OK {slug} would be yours", slug=slug)
    with tasks.locked(slug):
        tasks.check_new_slug(slug)
        before = _check_free(slug, session, supersede)
        task = tasks.load(slug)
        is_whole = (
            before and before.held and not before.held.has_lapsed if lease.sharing() else True
        )
        if not (
            task
            and before
            and is_whole
            and before.thread == task.thread == owner.thread_of(session)
        ):
            task, notes = _take(slug, task, before, session)
    return Answer(
        f"OK {slug} is yours, epoch {task.epoch}", notes=notes, slug=slug, epoch=task.epoch
    )


def _check_free(slug: str, session: Session, supersede: bool) -> Owner | None:
    before = own.current(slug)
    free = not before or before.life is Life.DEAD or before.thread == owner.thread_of(session)
    if before and not free and not supersede:
        text = words.one_line(f"{slug} belongs to {before}; only --supersede takes it")
        raise Refused(text, owner=before.sid, life=before.life)
    return before


def _take(
    slug: str, task: Task | None, before: Owner | None, session: Session
) -> tuple[Task, list[str]]:
    record = track.record_of(session)
    busy_with = work.tasks_of([session])
    task = task or Task(slug, TaskState.ACTIVE, None, session.cwd, "", "", time.time())
    if not task.is_open:  # its paths may be another's by now
        task.state, task.contract, task.verified_at = TaskState.ACTIVE, None, None
    dispatch.bind(task, record, before, caller.described(session))
    if not any(other.state is TaskState.ACTIVE for other in busy_with):
        records.amend(record.process, task=slug)
    log(
        "slug-owner",
        f"{slug} epoch {task.epoch}: {record.sid}{f', after {before}' if before else ''}",
    )
    if (
        not before
        or before.life is Life.DEAD
        or before.is_foreign
        or before.thread == record.thread
    ):
        return task, []
    text = (
        f"You have been superseded on the task {slug}: {record.sid} owns it now. Stop work on it."
    )
    letter = Letter(
        thread=before.thread, sid=before.sid or "", text=text, sender="operator-here", wake=True
    )
    return task, wakes.leave(letter)
