"""`fleet task`: the state of a task. Its session is left alone."""

from __future__ import annotations

from contextlib import nullcontext

import click

from fleettools.core import given
from fleettools.core.command import Command, TakesText, command, dry_run, group
from fleettools.core.verdict import Answer, Refused
from fleettools.observe import caller, owner
from fleettools.observe.roster import Session
from fleettools.records import task as tasks
from fleettools.records.task import Task, TaskState


def complete_slug(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    return [slug for slug in tasks.slugs() if slug.startswith(typed)]


def _setter(name: str, state: TaskState) -> Command:
    @command(example=f"fleet task {name} fix-login", name=name)
    @click.argument("slug", shell_complete=complete_slug)
    @dry_run
    def record(slug: str, dry_run: bool) -> Answer:
        own = caller.session()
        owner.check_not_superseded(existing(slug), own)
        if dry_run:
            return Answer(f"OK {slug} would be {state}", slug=slug, state=state)
        with tasks.locked(slug):
            set_state(existing(slug), state, own)
        return Answer(f"OK {slug} is {state}", slug=slug, state=state)

    record.help = f"Record a task as {state}. Its session stays."
    return record


def set_state(task: Task, state: TaskState, by: Session | None) -> None:
    """Call with the task's lock held."""
    owner.check_not_superseded(task, by)
    if task.state is not state:
        task.state = state
        tasks.save(task)
        tasks.register(task.slug, caller.described(by), task.epoch, f"it is {state}")


@command(
    example='fleet task note fix-login "The redirect is fixed; the test is next"', cls=TakesText
)
@click.argument("slug", shell_complete=complete_slug)
@click.argument("text")
@dry_run
def note(slug: str, text: str, dry_run: bool) -> Answer:
    """Add a line to a task's register, under your name."""
    text, own = given.text(text, "the note", 10_000), caller.session()
    existing(slug)
    with nullcontext() if dry_run else tasks.locked(slug):
        owner.check_not_superseded(found := existing(slug), own)
        if not dry_run:
            tasks.register(slug, caller.described(own), found.epoch, text)
    return Answer(f"OK {'would be ' * dry_run}noted", slug=slug)


def existing(slug: str) -> Task:
    if not (found := tasks.load(slug)):
        like = [other for other in tasks.slugs() if slug.lower() in other.lower()][:12]
        candidates = f"; candidates: {', '.join(like)}" if like else ""
        raise Refused(f"there is no task {slug!r}{candidates}")
    return found


task = group(
    "task",
    "Record a task as done, abandoned, parked for a person, or active again.",
    _setter("done", TaskState.DONE),
    _setter("abandon", TaskState.ABANDONED),
    _setter("park", TaskState.AWAITING_HUMAN),
    _setter("reopen", TaskState.ACTIVE),
    note,
)
