"""Giving a task to a session: the terms that it keeps, and the words that it is given in."""

from __future__ import annotations

import os
import re
import time
import uuid
from collections.abc import Sequence

import msgspec

from fleettools.act import launch, own, wakes
from fleettools.act.launch import Launched, Plan
from fleettools.core import github_names, given
from fleettools.core.verdict import Refused, WrongUsage
from fleettools.observe.owner import Life, Owner
from fleettools.records import block, terms
from fleettools.records import task as tasks
from fleettools.records.session import SessionRecord
from fleettools.records.task import Task, TaskState
from fleettools.records.terms import Acceptance, Check, Phase

MOST_CHECKS = 100
MOST_BLOCKS = 5
MOST_BYTES = 130_000
_FINISH = "Once all of it is finished, end with a line that says DONE."


def check_from(written: str) -> Check:
    """`file:PATH`, `approved:PATH`, `pr:OWNER/REPO#N merged`, `board:BOARD`, or a shell line."""
    kind, _, rest = written.partition(":")
    if (kind := kind.lower()) in (terms.FILE, terms.APPROVED):
        return Check(kind, os.path.expanduser(given.text(rest, "a check's path", 4096).strip()))
    search_path = os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))
    if kind == terms.PR:
        name = github_names.pull(rest.strip().lower().removesuffix("merged"))
        if not name.repo:
            raise WrongUsage(f"{written} names no repository: write pr:OWNER/REPO#N merged")
        return Check(kind, f"{name} merged", search_path)
    if kind == terms.BOARD:
        return Check(kind, given.text(rest, "a check's board", 4096).strip(), search_path)
    if kind != terms.CMD and re.match(r"[A-Za-z]+:", written):
        kinds = "file:, approved:, pr:, board: and cmd:"
        raise WrongUsage(f"{kind}: is no kind of check; there are {kinds}")
    line = given.shell_line(rest if kind == terms.CMD else written, "a check").strip()
    return Check(terms.CMD, line, search_path)


def freeze(task: Task, checks: Sequence[Check]) -> None:
    """Add to its checks. The first ones freeze its goal too."""
    if checks:
        task.acceptance = task.acceptance or Acceptance(task.goal)
        task.acceptance.add(checks)
    if task.acceptance:
        task.acceptance.goal = task.acceptance.goal or task.goal
    if len(task.checks) > MOST_CHECKS:
        raise WrongUsage(f"a task has {MOST_CHECKS} checks at most; put them in a script")


def draft(slug: str, goal: str | None, cwd: str, checks: Sequence[Check] = ()) -> Task:
    """The slug's task for a new session. One that is still open keeps its terms."""
    task, earlier = Task(slug, TaskState.ACTIVE, goal, cwd, "", "", time.time()), tasks.load(slug)
    if earlier and earlier.is_open and (earlier.contract or earlier.acceptance):
        task.goal, task.started_at = goal or earlier.goal, earlier.started_at
        task.contract, task.acceptance = earlier.contract, earlier.acceptance
    freeze(task, checks)
    return task


def brief(task: Task, role: str = "") -> str | None:
    """Its first prompt. The heading also keeps a leading `!` or `/` from being a command."""
    if not task.goal:
        return None
    text = f"[Task {task.slug}. {role or _FINISH}]\n{task.goal}{obligations(task)}"
    if len(text.encode()) > MOST_BYTES:
        raise WrongUsage(f"the goal and its terms are over {MOST_BYTES:,} bytes together")
    return text


def obligations(task: Task) -> str:
    """What the worker must know of its terms. Empty if there are none."""
    slug, frozen = task.slug, task.acceptance and task.acceptance.goal
    lines = [f"The goal that it is judged by: {frozen}"] if frozen and frozen != task.goal else []
    if task.contract:
        tree, owned = task.own_worktree, task.contract.owned
        if tree:  # its paths were named in the repository, before it had a copy of its own
            inside = f"{os.path.realpath(tree.repository)}/"
            owned = [
                f"{tree.path}/{p[len(inside) :]}" if f"{p}/".startswith(inside) else p
                for p in owned
            ]
        lines.append(f"Change only what is under {', '.join(owned)}.")
    if task.results:
        lines.append(f"Write {', '.join(task.results)}, then run: fleet task publish {slug}")
    if task.checks:
        lines.append(f"It is done only when these pass. To try them: fleet task check {slug}")
        lines += [f"- {check}" for check in task.checks]
    if task.contract and not task.has_criterion:
        lines.append(f"Every so often, run: fleet task heartbeat {slug}")
    if task.has_criterion and os.path.exists(notes := tasks.path(slug, tasks.HAND_OVER)):
        lines.append(f"Another session worked on it before you. First read {notes}")
    for each in block.of(slug, task.thread)[:MOST_BLOCKS]:  # an answer follows as a letter
        lines.append(f"Its block {each.id} is {each.state}; see fleet blocked show {each.id}")
    return "".join(f"\n{line}" for line in ["", *lines]) if lines else ""


def bind(task: Task, record: SessionRecord, before: Owner | None, author: str) -> list[str]:
    """Call with the task's lock held since `before` was read. Returns what will delay its wake."""
    task.sid, task.thread = record.sid, record.thread
    if task.contract and not task.contract.published:
        task.contract.reach(Phase.DISPATCHED)
        terms.renew(task.slug)
    own.bind(task, before, author)
    return wakes.leave(wakes.drive(task)) if task.drive else []


def unattended(task: Task, like: Plan, author: str) -> Launched:
    """Start a session for it with no shell behind that. Call with the task's lock held."""
    earlier, before = tasks.load(task.slug), own.current(task.slug)
    if before and before.life is not Life.DEAD:
        raise Refused(f"{task.slug} belongs to {before}")
    own_fields = {"name": task.slug, "task": task.slug, "cwd": task.cwd, "prompt": brief(task)}
    plan = msgspec.structs.replace(like, sid=str(uuid.uuid4()), unattended=True, **own_fields)
    try:
        return launch.launch(plan, lambda made: bind(task, made.record, before, author))
    except launch.DiedStarting:
        own.undo(task.slug, earlier, author)
        raise
