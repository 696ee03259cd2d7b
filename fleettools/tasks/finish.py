"""`fleet diff` and `fleet finish`: seeing a task's work, and clearing up after it."""

from __future__ import annotations

import os
import sys
from contextlib import suppress

import click
import msgspec

from fleettools.act import leave
from fleettools.core import git, words
from fleettools.core.command import command, dry_run
from fleettools.core.verdict import Answer, CouldNotLook, Refused
from fleettools.observe import address, changes, roster, worktrees
from fleettools.observe.roster import Session
from fleettools.records import task as tasks
from fleettools.records.task import Task, TaskState, Worktree
from fleettools.tasks import closing, states
from fleettools.tasks.access import editing, existing, slug_argument


@command(example="fleet diff fix-login --stat")
@slug_argument
@click.option("--stat", is_flag=True, help="Only the files, and how much each changed.")
def diff(slug: str, stat: bool) -> Answer:
    """Show a task's work since it left its base: committed or not, new files included."""
    task, options, notes = existing(slug), ["--no-color", *["--stat"] * stat], []
    tree = task.own_worktree
    if tree and os.path.isdir(tree.path):
        text = changes.diff(tree.path, changes.since(tree), *options)
    elif tree:
        text = git.run(
            tree.repository, "diff", *options, f"{tree.base_commit}...{tree.branch}", "--"
        )
    elif git.top(task.cwd):
        text = changes.diff(task.cwd, "HEAD", *options)
        notes.append(f"It has no worktree, so this is all that is uncommitted in {task.cwd}.")
    else:
        raise Refused(f"{slug} works in {task.cwd}, which is in no git repository")
    shown = words.printable(text) if sys.stdout.isatty() else text
    return Answer(shown.removesuffix("\n"), notes=notes, slug=slug, diff=text)


@command(example="fleet finish fix-login")
@slug_argument
@dry_run
def finish(slug: str, dry_run: bool) -> Answer:
    """Exit a task's session, close the task and remove its worktree. Its branch stays.

    It refuses while the worktree has uncommitted work, a commit that no branch holds, or another
    live session.
    """
    if not dry_run:
        states.prove_for_a_session(slug)
    with editing(slug, dry_run=dry_run) as edit:
        task, session = edit.task, None
        closing.insist_it_may_close(edit, TaskState.DONE)
        with suppress(address.NotLive):
            session = address.live(slug)
        tree = task.worktree if task.worktree and os.path.isdir(task.worktree.path) else None
        if tree:
            _check_removable(tree, session)
        if session:
            _check_it_has_no_other_work(task, session)
            leave.check(session) if dry_run else leave.leave(session)
        if not dry_run:
            if tree:  # again, since it had its say while it left
                _check_removable(tree, None)
                tree = _remove(task, tree)
            if task.is_open:  # the evidence was seen before it went with the worktree
                closing.record(edit, TaskState.DONE)
    kept = f"; its work is on the branch {task.worktree.branch}" if task.worktree else ""
    text = f"OK {slug} {'would be' if dry_run else 'is'} finished{kept}"
    return Answer(words.one_line(text), slug=slug, removed=tree.path if tree else None)


def _remove(task: Task, tree: Worktree) -> Worktree:
    """First the task learns where its work is, which need not be the branch that it was given."""
    branch = git.branch(tree.path) or worktrees.branch_holding(tree.path, "HEAD") or tree.branch
    task.worktree = msgspec.structs.replace(tree, branch=branch, base_commit=changes.since(tree))
    tasks.save(task)
    # git refuses any worktree that has a submodule. Those have been looked at with the rest.
    force = ["--force"] * os.path.exists(f"{tree.path}/.gitmodules")
    git.run(tree.repository, "worktree", "remove", *force, tree.path)
    with suppress(OSError):
        os.rmdir(os.path.dirname(tree.path))
    return task.worktree


def _check_it_has_no_other_work(task: Task, session: Session) -> None:
    other = tasks.load(session.lineage.task or "") if session.lineage else None
    its_own = other and other.slug != task.slug and other.thread == task.thread
    if other and its_own and other.state is TaskState.ACTIVE:
        raise Refused(f"its session also has the active task {other.slug}; see fleet task done")


def _check_removable(tree: Worktree, own: Session | None) -> None:
    worktrees.check_nothing_is_lost(tree.path)
    fleet = roster.read()
    if hidden := [s.problem for s in fleet.sessions if s.problem and not s.cwd]:
        raise CouldNotLook(f"a session that cannot be seen may be in {tree.path}: {hidden[0]}")
    for other in fleet.sessions:
        is_there = f"{os.path.realpath(other.cwd)}/".startswith(f"{os.path.realpath(tree.path)}/")
        if other.cwd and is_there and not (own and own.process.pid == other.process.pid):
            raise Refused(f"{other.name}, {other.sid}, is a live session in {tree.path}")
