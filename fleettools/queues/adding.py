"""`fleet queue add`."""

from __future__ import annotations

import os
import time
from contextlib import nullcontext
from datetime import datetime
from typing import Any, BinaryIO

import click

from fleettools.act import dispatch
from fleettools.core import files, given, words
from fleettools.core.command import command, dry_run, seconds
from fleettools.core.verdict import Answer, CouldNotLook, Refused, WrongUsage
from fleettools.observe import agents, flags
from fleettools.queues import record, ticking
from fleettools.queues.record import Job, Queue
from fleettools.records import schedule
from fleettools.records import task as tasks

MOST_JOBS = 2000
_NEVER = float("inf")


def _hour(_context: click.Context, _parameter: click.Parameter, text: str | None) -> str | None:
    if text is None:
        return None
    try:
        return datetime.strptime(text if ":" in text else f"{text}:00", "%H:%M").strftime("%H:%M")
    except ValueError as error:
        raise click.BadParameter(f"{text!r} is not a time of day such as 03:00") from error


@command(example='fleet queue add nightly evals --cmd "make eval" --daily 03:00')
@click.argument("name", metavar="QUEUE")
@click.argument("key")
@click.option("--cmd", help="A shell line. It runs outside Claude Code's permission prompts.")
@click.option("--brief", help="Instead, a goal for a session. {checkpoint} in it is filled in.")
@click.option("--brief-file", type=click.File("rb"), help="A file with that goal.")
@click.option("--accept", multiple=True, metavar="CHECK", help="What the brief's task must pass.")
@click.option("--daily", callback=_hour, metavar="HH:MM", help="Every day, at this local time.")
@click.option(
    "--every", callback=seconds, metavar="T", help="Now, and then so long after each start."
)
@click.option("--timeout", callback=seconds, default="4h", metavar="T", help="By default, 4h.")
@click.option(
    "--cwd", type=click.Path(exists=True, file_okay=False, resolve_path=True), default="."
)
@click.option("--again", is_flag=True, help="Even if this key has had its run.")
@click.option(
    "--when-behind/--whenever",
    default=None,
    help="Whether the queue waits for ccswitch pace to say behind.",
)
@dry_run
@click.argument("arguments", nargs=-1, metavar="[-- CLAUDE_ARGS]")
def add(
    name: str, key: str, again: bool, when_behind: bool | None, dry_run: bool, **options: Any
) -> Answer:
    """Add a job to a queue, which is made if need be. It runs when it is due and its turn comes.

    A key that is queued or has had its run adds nothing, and exits 0. One that recurs is replaced.
    """
    tasks.check_name(name, "a queue's name", record.names())
    job, is_first = _job(key, **options), not record.names()
    with nullcontext(record.load(name)) if dry_run else record.editing(name) as queue:
        had = (
            verdict.removesuffix(".json")
            for verdict in files.names(record.folder(name, "verdicts"))
        )
        tasks.check_name(key, "a key", [*had, *(each.key for each in queue.jobs)])
        queue.when_behind = queue.when_behind if when_behind is None else when_behind
        if not (reason := _why_not(name, queue, job, again=again)):
            _place(queue, job)
    facts: dict[str, Any] = {
        "queue": name,
        "key": key,
        "verdict_file": record.verdict_path(name, key),
    }
    if reason or dry_run:
        return Answer(f"OK {key} {reason or f'would be added to {name}'}", added=False, **facts)
    notes = schedule.reload() if is_first else []
    try:
        state = "{}: {}".format(*ticking.tick(name))
    except CouldNotLook as error:
        state = f"waiting: {error}"
    return Answer(
        words.one_line(f"OK {key} is added; {name} is {state}"), notes=notes, added=True, **facts
    )


def _job(
    key: str,
    cmd: str | None,
    brief: str | None,
    brief_file: BinaryIO | None,
    accept: tuple[str, ...],
    daily: str | None,
    every: float,
    timeout: float,
    cwd: str,
    arguments: tuple[str, ...],
) -> Job:
    tasks.check_name(key, "a key", ())
    brief = given.prompt(brief, brief_file, "the brief")
    if (cmd is None) == (brief is None) or (cmd and (accept or arguments)):
        raise WrongUsage(
            "give either --cmd or a brief; --accept and claude's flags are for a brief"
        )
    if (daily and every != _NEVER) or every < 60:
        raise WrongUsage("give --daily, or --every with a minute at least, or neither")
    if timeout < 1:
        raise WrongUsage("--timeout is a second at least")
    flags.insist_on_a_new_session(arguments)
    return Job(
        key=key,
        added_at=time.time(),
        cwd=cwd,
        search_path=os.pathsep.join(filter(os.path.isabs, os.get_exec_path())),
        timeout=timeout,
        cmd=None if cmd is None else given.shell_line(cmd, "--cmd"),
        brief=brief,
        accept=[str(dispatch.check_from(each)) for each in accept],
        arguments=agents.named(agents.USUAL).lasting(arguments),
        daily=daily,
        every=None if every == _NEVER else every,
    )


def _why_not(name: str, queue: Queue, job: Job, *, again: bool) -> str | None:
    if job.recurs:
        return None
    if any(each.key == job.key for each in queue.jobs):
        return f"is in {name} already"
    if again or not (had := record.outcome(name, job.key)):
        return None
    return f"has had its run ({had.verdict}); see --again"


def _place(queue: Queue, job: Job) -> None:
    for at, earlier in enumerate(queue.jobs):
        if earlier.key == job.key:
            job.added_at, queue.jobs[at] = (
                earlier.added_at if earlier.daily == job.daily else job.added_at,
                job,
            )
            return
    if len(queue.jobs) >= MOST_JOBS:
        raise Refused(f"a queue holds {MOST_JOBS:,} jobs at most")
    queue.jobs.append(job)
