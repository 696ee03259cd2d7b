"""`fleet task`: the state of a task. Its session is left alone."""

from __future__ import annotations

import click

from fleettools.core.command import Command, command, dry_run, group
from fleettools.core.verdict import Answer, Refused
from fleettools.records import task as tasks
from fleettools.records.task import Task, TaskState


def _setter(name: str, state: TaskState) -> Command:
    @command(example=f"fleet task {name} fix-login", name=name)
    @click.argument("slug", shell_complete=_slugs)
    @dry_run
    def record(slug: str, dry_run: bool) -> Answer:
        _existing(slug)
        if dry_run:
            return Answer(f"OK {slug} would be {state}", slug=slug, state=state)
        with tasks.locked(slug):
            found = _existing(slug)
            found.state = state
            tasks.save(found)
        return Answer(f"OK {slug} is {state}", slug=slug, state=state)

    record.help = f"Record a task as {state}. Its session stays."
    return record


def _existing(slug: str) -> Task:
    if not (found := tasks.load(slug)):
        like = [other for other in tasks.slugs() if slug.lower() in other.lower()][:12]
        candidates = f"; candidates: {', '.join(like)}" if like else ""
        raise Refused(f"there is no task {slug!r}{candidates}")
    return found


def _slugs(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    return [slug for slug in tasks.slugs() if slug.startswith(typed)]


task = group(
    "task",
    "Record a task as done, abandoned, parked for a person, or active again.",
    _setter("done", TaskState.DONE),
    _setter("abandon", TaskState.ABANDONED),
    _setter("park", TaskState.AWAITING_HUMAN),
    _setter("reopen", TaskState.ACTIVE),
)
