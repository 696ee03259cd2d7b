"""What every spawn shares: its options, and starting sessions for tasks, all or none."""

from __future__ import annotations

import json
import os
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, BinaryIO, NamedTuple, TypeVar

import click
import msgspec

from fleettools.act import admit, dispatch, launch, own
from fleettools.act.launch import Launched, Plan
from fleettools.core import files, given
from fleettools.core.command import dry_run, progress, say, seconds
from fleettools.core.verdict import Answer, CouldNotLook, Failure, Refused, TurnedAway, WrongUsage
from fleettools.observe import agents, caller, inbound
from fleettools.observe.owner import Life, Owner
from fleettools.records import flag_file
from fleettools.records import task as tasks
from fleettools.records.board import setup
from fleettools.records.markers import NOTIFY
from fleettools.records.task import Task
from fleettools.spawn import worktree

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = (
    click.option(
        "--cwd", metavar="DIRECTORY", default=".", help="Where it works; by default, here."
    ),
    click.option(
        "--agent", type=click.Choice(agents.NAMES), default=agents.USUAL, help="By default, claude."
    ),
    click.option("--goal", help="Its first prompt."),
    click.option("--goal-file", type=click.File("rb"), help="A file with its first prompt."),
    click.option(
        "--accept",
        multiple=True,
        metavar="CHECK",
        help="A command that must pass, or another check of fleet task accept. It puts the task"
        " under the supervisor. Give it once for each.",
    ),
    click.option("--over-cap", is_flag=True, help="Start even if the cap is full."),
    click.option("--wait", is_flag=True, help="Wait for a slot instead of exiting 75."),
    click.option("--timeout", callback=seconds, metavar="T", help="End that wait, with exit 75."),
    click.option("--notify", is_flag=True, help="Send an alert when its work ends."),
    click.option("--drive", is_flag=True, help="Wake it when it is idle and its task is active."),
    click.option("--accept-messages", is_flag=True, help="Let msg reach it in bypass mode."),
    click.option("--unattended", is_flag=True, help="Prefer the tmux server's variables to yours."),
    dry_run,
    click.argument("claude_args", nargs=-1, metavar="[-- AGENT_ARGS]"),
)
base_option = click.option("--base", metavar="REF", help="What to branch from; by default, HEAD.")


def options(function: F) -> F:
    """Those that make a `Request`."""
    for option in reversed(_OPTIONS):
        function = option(function)
    return function


class Request(msgspec.Struct, kw_only=True):
    cwd: str
    agent: str
    goal: str | None
    goal_file: BinaryIO | None
    accept: tuple[str, ...]
    over_cap: bool
    wait: bool
    timeout: float
    notify: bool
    drive: bool
    accept_messages: bool
    unattended: bool
    dry_run: bool
    claude_args: tuple[str, ...]

    def __post_init__(self) -> None:
        if self.timeout != float("inf") and not self.wait:
            raise WrongUsage("--timeout is for --wait")
        self.cwd = given.folder(self.cwd)
        self.goal = given.prompt(self.goal, self.goal_file, "the goal")
        agents.named(self.agent).check_arguments(self.claude_args)


class Start(msgspec.Struct, kw_only=True):
    """One session, and the task that it is for."""

    slug: str
    goal: str | None
    sid: str = msgspec.field(default_factory=lambda: str(uuid.uuid4()))
    role: str = ""
    """Words for the heading of its first prompt."""
    accept: Sequence[str] = ()
    in_worktree: bool = False
    base: str | None = None
    drive: bool = False
    notify: bool = False
    on_start: Callable[[Launched], None] | None = None


def start_all(starts: Sequence[Start], request: Request) -> list[Answer]:
    for start in starts:
        tasks.check_new_slug(start.slug)
        setup.insist_none_is_waiting(start.slug)
    arguments, notes = list(request.claude_args), tuple[str, ...]()
    if agents.named(request.agent).is_wired:
        arguments, notes = _messaging(
            request.cwd, arguments, request.accept_messages, write=not request.dry_run
        )
    if (request.drive or request.accept) and notes:
        raise Refused(f"no wake could reach it, so nothing was started: {notes[0]}")
    plans = [
        Plan(
            sid=s.sid,
            name=s.slug,
            task=s.slug,
            cwd=request.cwd,
            arguments=arguments,
            agent=request.agent,
            over_cap=request.over_cap,
            unattended=request.unattended,
            notes=notes,
        )
        for s in starts
    ]
    if request.dry_run:
        prepared = [_prepare(start, plan).plan for start, plan in zip(starts, plans, strict=True)]
        return [launch.rehearse(plan, ahead) for ahead, plan in enumerate(prepared)]
    progress(f"Starting {', '.join(start.slug for start in starts)}")
    deadline = time.monotonic() + request.timeout
    while True:
        try:
            return [launched.answer() for launched in _start_all(starts, plans)]
        except TurnedAway as refusal:
            if not request.wait:
                raise
            progress(f"Waiting: {refusal}")
            left = deadline - time.monotonic()
            if not admit.await_room(left, over_cap=request.over_cap, say=say, slots=len(starts)):
                raise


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


class _Prepared(NamedTuple):
    start: Start
    plan: Plan
    task: Task
    before: Owner | None


def _prepare(start: Start, plan: Plan) -> _Prepared:
    """Raises unless the slug is free. Nothing is made."""
    if (before := own.current(start.slug)) and before.life is Life.LIVE:
        if before.is_foreign:
            raise Refused(f"{start.slug} belongs to {before}")
        raise Refused(
            f"{start.slug} has a live session; see fleet attach {before.sid}", sid=before.sid
        )
    if before and before.life is Life.UNKNOWN:
        raise CouldNotLook(f"{start.slug} belongs to {before}")
    task = dispatch.draft(
        start.slug, start.goal, plan.cwd, [*map(dispatch.check_from, start.accept)]
    )
    task.drive, earlier, notes = start.drive, tasks.load(start.slug), plan.notes
    tree = earlier.worktree if earlier else None
    if start.in_worktree:
        task.worktree, task.cwd = worktree.plan(start.slug, plan.cwd, start.base, tree)
        if tree and tree == task.worktree:
            notes += (f"It goes on from the branch {tree.branch}.",)
    elif (
        earlier
        and earlier.thread
        and earlier.is_open
        and earlier.has_criterion
        and os.path.isdir(earlier.cwd)
    ):
        # Its checks are taken from its folder. In another, they would judge other work.
        task.worktree, task.cwd = tree, earlier.cwd
        notes += (f"It goes on in {task.cwd}.",) if task.cwd != plan.cwd else ()
    elif tree and os.path.isdir(tree.path):
        task.worktree = tree  # it is still remembered, so that `fleet finish` can remove it
    prompt = dispatch.brief(task, start.role)
    plan = msgspec.structs.replace(plan, cwd=task.cwd, prompt=prompt, notes=notes)
    return _Prepared(start, plan, task, before)


def _start_all(starts: Sequence[Start], plans: Sequence[Plan]) -> list[Launched]:
    with ExitStack() as held:
        for slug in sorted(start.slug for start in starts):
            held.enter_context(tasks.locked(slug))
        prepared = [_prepare(start, plan) for start, plan in zip(starts, plans, strict=True)]
        notes = held.enter_context(admit.slot(*(p.sid for p in plans), over_cap=plans[0].over_cap))
        unused: dict[str, Callable[[], None]] = {}
        held.callback(_unmake, unused)
        for start, plan, task, _ in prepared:
            if task.worktree and start.in_worktree:
                if undo := worktree.make(task.worktree):
                    unused[start.slug] = undo
                files.make_folder(plan.cwd)
        launched: list[Launched] = []
        failures = []
        for start, plan, task, before in prepared:
            plan = msgspec.structs.replace(plan, notes=(*plan.notes, *notes))
            try:
                launched.append(_start(start, plan, task, before, unused))
            except Failure as failure:
                if not launch.left_running(failure):
                    failure.notes += [
                        f"{each.plan.name} did start, and stays." for each in launched
                    ]
                    raise
                failures.append(failure)
    if failures:
        failures[0].notes += [failure.headline for failure in failures[1:]]
        raise failures[0]
    return launched


def _unmake(unused: dict[str, Callable[[], None]]) -> None:
    for undo in unused.values():
        undo()


def _start(
    start: Start,
    plan: Plan,
    task: Task,
    before: Owner | None,
    unused: dict[str, Callable[[], None]],
) -> Launched:
    earlier, author, made = (
        tasks.load(start.slug),
        caller.described(caller.session()),
        unused.get(start.slug),
    )

    def record(launched: Launched) -> None:
        launched.notes.extend(dispatch.bind(task, launched.record, before, author))
        unused.pop(start.slug, None)
        (NOTIFY.add if start.notify else NOTIFY.remove)(start.slug)
        if start.on_start:
            start.on_start(launched)

    try:
        return launch.launch(plan, on_start=record, reserved=True)
    except launch.DiedStarting:
        NOTIFY.remove(start.slug)
        own.undo(start.slug, earlier, author)
        unused |= {start.slug: made} if made else {}
        raise
