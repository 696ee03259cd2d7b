"""`start-operator`: one session for one task."""

from __future__ import annotations

import json
import time
import uuid
from typing import BinaryIO

import click

from fleettools.act import admit, launch, wakes
from fleettools.act.launch import Launched, Plan
from fleettools.core import given
from fleettools.core.command import command, dry_run, progress, say, seconds
from fleettools.core.verdict import Answer, Refused, TurnedAway, WrongUsage
from fleettools.observe import address, flags, inbound
from fleettools.records import flag_file
from fleettools.records import task as tasks
from fleettools.records.markers import NOTIFY
from fleettools.records.task import Task, TaskState


@command(example='start-operator fix-login --goal "Fix the login redirect" -- --model opus')
@click.argument("slug")
@click.option(
    "--cwd",
    type=click.Path(exists=True, file_okay=False, resolve_path=True),
    default=".",
    help="Where it works; by default, here.",
)
@click.option("--goal", help="Its first prompt.")
@click.option("--goal-file", type=click.File("rb"), help="A file with its first prompt.")
@click.option("--over-cap", is_flag=True, help="Start even if the cap is full.")
@click.option("--wait", is_flag=True, help="Wait for a slot instead of exiting 75.")
@click.option("--timeout", callback=seconds, metavar="T", help="End that wait, with exit 75.")
@click.option("--notify", is_flag=True, help="Send an alert when its work ends.")
@click.option("--drive", is_flag=True, help="Wake it when it is idle and its task is active.")
@click.option("--accept-messages", is_flag=True, help="Let msg reach it in bypass mode.")
@dry_run
@click.argument("claude_args", nargs=-1, metavar="[-- CLAUDE_ARGS]")
def start_operator(
    slug: str,
    cwd: str,
    goal: str | None,
    goal_file: BinaryIO | None,
    over_cap: bool,
    wait: bool,
    timeout: float,
    notify: bool,
    drive: bool,
    accept_messages: bool,
    dry_run: bool,
    claude_args: tuple[str, ...],
) -> Answer:
    """Start a session for a task, in tmux and under the cap.

    It returns once the session has taken its goal. It exits 75 when the cap is full, and 1 when
    the slug's session is alive or the new one needs a person.
    """
    tasks.check_new_slug(slug)
    if timeout != float("inf") and not wait:
        raise WrongUsage("--timeout is for --wait")
    if goal is not None and goal_file:
        raise WrongUsage("give --goal or --goal-file, not both")
    if (source := goal_file or goal) is not None:
        goal = given.text(source, "the goal", launch.MOST_PROMPT_BYTES)
        goal = goal.replace("\r\n", "\n").strip("\n")
    _check_arguments(claude_args)
    arguments, notes = _messaging(cwd, list(claude_args), accept_messages, write=not dry_run)
    if drive and notes:
        raise Refused(f"no wake could reach it, so nothing was started: {notes[0]}")
    plan = Plan(
        sid=str(uuid.uuid4()),
        name=slug,
        task=slug,
        cwd=cwd,
        arguments=arguments,
        prompt=goal and _prompt(slug, goal),
        over_cap=over_cap,
        notes=notes,
    )
    if dry_run:
        _check_free(slug)
        return launch.rehearse(plan)
    progress(f"Starting {slug}")
    deadline = time.monotonic() + timeout
    while True:
        try:
            return _start(slug, goal, plan, notify=notify, drive=drive).answer()
        except TurnedAway as refusal:
            if not wait:
                raise
            progress(f"Waiting: {refusal}")
            if not admit.await_room(deadline - time.monotonic(), over_cap=over_cap, say=say):
                raise


def _prompt(slug: str, goal: str) -> str:
    """The heading also keeps a leading `!` or `/` from being a command."""
    return f"[Task {slug}. Once all of it is finished, end with a line that says DONE.]\n{goal}"


def _check_arguments(arguments: tuple[str, ...]) -> None:
    if arguments and not arguments[0].startswith("-"):
        raise WrongUsage(f"{arguments[0]!r} is not a flag of claude; a prompt goes in --goal")
    for word in arguments:
        if word.partition("=")[0] in flags.NOT_A_NEW_SESSION:
            raise WrongUsage(f"{word} is not for a new session in a pane; see session-resume")


def _messaging(
    cwd: str, arguments: list[str], accept: bool, *, write: bool
) -> tuple[list[str], tuple[str, ...]]:
    """The arguments to start with, and a warning if `msg` will not reach the session."""
    policy = inbound.policy(cwd, arguments)
    if accept and policy.choice:
        chosen = f'{inbound.SETTING} is "{policy.choice.inbound}" in {policy.choice.name}'
        return arguments, (f"--accept-messages was not applied: {chosen}, and that stands.",)
    if accept and write:
        # Only the last --settings counts, so ours carries the caller's too.
        merged = inbound.from_flag(cwd, arguments).values | {inbound.SETTING: "accept"}
        return [*arguments, "--settings", flag_file.keep(json.dumps(merged))], ()
    obstacle = None if accept else policy.obstacle(policy.starts_in_bypass)
    return arguments, (f"msg will not reach this session: {obstacle}",) if obstacle else ()


def _check_free(slug: str) -> Task | None:
    """The slug's earlier task, if any. Raises while its session is alive."""
    if not (earlier := tasks.load(slug)):
        return None
    try:
        owner = address.live(slug)
    except address.NotLive:
        return earlier
    raise Refused(f"{slug} has a live session; see fleet attach {owner.sid}", **owner.facts())


def _start(slug: str, goal: str | None, plan: Plan, *, notify: bool, drive: bool) -> Launched:
    def record(launched: Launched) -> None:
        thread = launched.record.thread
        task = Task(slug, TaskState.ACTIVE, goal, plan.cwd, plan.sid, thread, time.time())
        task.drive = drive
        tasks.save(task)
        if drive:
            launched.notes.extend(wakes.leave(wakes.drive(task)))
        (NOTIFY.add if notify else NOTIFY.remove)(slug)

    with tasks.locked(slug):
        earlier = _check_free(slug)
        try:
            return launch.launch(plan, on_start=record)
        except launch.DiedStarting:
            NOTIFY.remove(slug)
            if earlier:
                tasks.save(earlier)
            else:
                tasks.discard(slug)
            raise
