"""What every spawn shares: its options, and starting sessions for tasks, all or none."""

from __future__ import annotations

import json
import os
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, BinaryIO, TypeVar

import click
import msgspec

from fleettools.act import admit, launch, own, wakes
from fleettools.act.launch import Launched, Plan
from fleettools.core import files, given
from fleettools.core.command import dry_run, progress, say, seconds
from fleettools.core.verdict import Answer, CouldNotLook, Failure, Refused, TurnedAway, WrongUsage
from fleettools.observe import caller, flags, inbound
from fleettools.observe.owner import Life, Owner
from fleettools.records import flag_file
from fleettools.records import task as tasks
from fleettools.records.markers import NOTIFY
from fleettools.records.task import Task, TaskState, Worktree
from fleettools.spawn import worktree

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = (
    click.option(
        "--cwd",
        type=click.Path(exists=True, file_okay=False, resolve_path=True),
        default=".",
        help="Where it works; by default, here.",
    ),
    click.option("--goal", help="Its first prompt."),
    click.option("--goal-file", type=click.File("rb"), help="A file with its first prompt."),
    click.option("--over-cap", is_flag=True, help="Start even if the cap is full."),
    click.option("--wait", is_flag=True, help="Wait for a slot instead of exiting 75."),
    click.option("--timeout", callback=seconds, metavar="T", help="End that wait, with exit 75."),
    click.option("--notify", is_flag=True, help="Send an alert when its work ends."),
    click.option("--drive", is_flag=True, help="Wake it when it is idle and its task is active."),
    click.option("--accept-messages", is_flag=True, help="Let msg reach it in bypass mode."),
    dry_run,
    click.argument("claude_args", nargs=-1, metavar="[-- CLAUDE_ARGS]"),
)
base_option = click.option("--base", metavar="REF", help="What to branch from; by default, HEAD.")


def options(function: F) -> F:
    """Those that make a `Request`."""
    for option in reversed(_OPTIONS):
        function = option(function)
    return function


class Request(msgspec.Struct, kw_only=True):
    cwd: str
    goal: str | None
    goal_file: BinaryIO | None
    over_cap: bool
    wait: bool
    timeout: float
    notify: bool
    drive: bool
    accept_messages: bool
    dry_run: bool
    claude_args: tuple[str, ...]

    def __post_init__(self) -> None:
        if self.timeout != float("inf") and not self.wait:
            raise WrongUsage("--timeout is for --wait")
        if self.goal is not None and self.goal_file:
            raise WrongUsage("give --goal or --goal-file, not both")
        if (source := self.goal_file or self.goal) is not None:
            text = given.text(source, "the goal", launch.MOST_PROMPT_BYTES)
            self.goal = text.replace("\r\n", "\n").replace("\r", "\n").strip("\n")
        _check_arguments(self.claude_args)


class Start(msgspec.Struct, kw_only=True):
    """One session, and the task that it is for."""

    slug: str
    goal: str | None
    sid: str = msgspec.field(default_factory=lambda: str(uuid.uuid4()))
    role: str = ""
    """Words for the heading of its first prompt."""
    in_worktree: bool = False
    base: str | None = None
    drive: bool = False
    notify: bool = False
    on_start: Callable[[Launched], None] | None = None

    @property
    def prompt(self) -> str | None:
        """The heading also keeps a leading `!` or `/` from being a command."""
        role = self.role or "Once all of it is finished, end with a line that says DONE."
        return self.goal and f"[Task {self.slug}. {role}]\n{self.goal}"


def start_all(starts: Sequence[Start], request: Request) -> list[Answer]:
    for start in starts:
        tasks.check_new_slug(start.slug)
    arguments, notes = _messaging(
        request.cwd, list(request.claude_args), request.accept_messages, write=not request.dry_run
    )
    if request.drive and notes:
        raise Refused(f"no wake could reach it, so nothing was started: {notes[0]}")
    plans = [
        Plan(
            sid=s.sid,
            name=s.slug,
            task=s.slug,
            cwd=request.cwd,
            arguments=arguments,
            prompt=s.prompt,
            over_cap=request.over_cap,
            notes=notes,
        )
        for s in starts
    ]
    if request.dry_run:
        prepared = [_prepare(start, plan)[0] for start, plan in zip(starts, plans, strict=True)]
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


def _prepare(start: Start, plan: Plan) -> tuple[Plan, Worktree | None, Owner | None]:
    """Raises unless the slug is free. Nothing is made."""
    if (before := own.current(start.slug)) and before.life is Life.LIVE:
        raise Refused(
            f"{start.slug} has a live session; see fleet attach {before.sid}", sid=before.sid
        )
    if before and before.life is Life.UNKNOWN:
        raise CouldNotLook(f"{start.slug} belongs to {before}")
    earlier = tasks.load(start.slug)
    tree = earlier.worktree if earlier else None
    if not start.in_worktree:
        # It is still remembered, so that `fleet finish` can remove it.
        return plan, tree if tree and os.path.isdir(tree.path) else None, before
    tree, inside = worktree.plan(start.slug, plan.cwd, start.base, tree)
    again = (
        [f"It goes on from the branch {tree.branch}."]
        if earlier and earlier.worktree == tree
        else []
    )
    return msgspec.structs.replace(plan, cwd=inside, notes=(*plan.notes, *again)), tree, before


def _start_all(starts: Sequence[Start], plans: Sequence[Plan]) -> list[Launched]:
    with ExitStack() as held:
        for slug in sorted(start.slug for start in starts):
            held.enter_context(tasks.locked(slug))
        prepared = [_prepare(start, plan) for start, plan in zip(starts, plans, strict=True)]
        notes = held.enter_context(admit.slot(*(p.sid for p in plans), over_cap=plans[0].over_cap))
        unused: dict[str, Callable[[], None]] = {}
        held.callback(_unmake, unused)
        for start, (plan, tree, _) in zip(starts, prepared, strict=True):
            if tree and start.in_worktree:
                if undo := worktree.make(tree):
                    unused[start.slug] = undo
                files.make_folder(plan.cwd)
        launched: list[Launched] = []
        failures = []
        for start, (plan, tree, before) in zip(starts, prepared, strict=True):
            plan = msgspec.structs.replace(plan, notes=(*plan.notes, *notes))
            try:
                launched.append(_start(start, plan, tree, before, unused))
            except Failure as failure:
                if "pane" not in failure.data or isinstance(failure, launch.DiedStarting):
                    failure.notes += [
                        f"{each.plan.name} did start, and stays." for each in launched
                    ]
                    raise
                failures.append(failure)  # it runs, and waits for a person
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
    tree: Worktree | None,
    before: Owner | None,
    unused: dict[str, Callable[[], None]],
) -> Launched:
    earlier, author, made = (
        tasks.load(start.slug),
        caller.described(caller.session()),
        unused.get(start.slug),
    )

    def record(launched: Launched) -> None:
        unused.pop(start.slug, None)
        task = Task(
            start.slug,
            TaskState.ACTIVE,
            start.goal,
            plan.cwd,
            plan.sid,
            launched.record.thread,
            time.time(),
        )
        task.drive, task.worktree = start.drive, tree
        own.bind(task, before, author)
        (NOTIFY.add if start.notify else NOTIFY.remove)(start.slug)
        if start.on_start:
            start.on_start(launched)
        if start.drive:
            launched.notes.extend(wakes.leave(wakes.drive(task)))

    try:
        return launch.launch(plan, on_start=record, reserved=True)
    except launch.DiedStarting:
        NOTIFY.remove(start.slug)
        own.undo(start.slug, earlier, author)
        unused |= {start.slug: made} if made else {}
        raise
