"""`fleet rebuild`."""

from __future__ import annotations

import os
from contextlib import ExitStack, nullcontext

import click

from fleettools.core import files, git, store, words
from fleettools.core.command import command, dry_run
from fleettools.core.verdict import Answer, CouldNotLook, Refused
from fleettools.observe import caller
from fleettools.records import schedule, terms
from fleettools.records import task as tasks
from fleettools.records.task import Task
from fleettools.recovery import durable, sync
from fleettools.recovery.durable import repository


@command(example="fleet rebuild git@example.com:me/fleet-state.git")
@click.argument("source", metavar="[CLONE|URL]", required=False)
@dry_run
def rebuild(source: str | None, dry_run: bool) -> Answer:
    """Bring back the tasks that fleet sync pushed. It removes, overwrites and starts nothing.

    It reports the leases that have run out, the branches that are not merged, and missing folders.
    """
    if not dry_run:
        caller.insist_on_no_session("fleet rebuild")
    with sync.lock(), ExitStack() as cleanup:
        clone = _clone(source, cleanup, dry_run=dry_run)
        if not (slugs := sorted(filter(tasks.is_slug, files.names(f"{clone}/tasks")))):
            raise Refused(f"{source or clone} holds no task from fleet sync")
        found, restored, problems = [], [], []
        for slug in slugs:
            try:
                task, is_new = _restore(clone, slug, dry_run=dry_run)
                found.append(task)
                restored += [slug] * is_new
            except (CouldNotLook, Refused) as error:
                problems.append(str(error))
    still_open, leased = [task for task in found if task.is_open], terms.leases()
    expired = [task for task in still_open if task.is_lost(leased)]
    missing = [task for task in still_open if not os.path.isdir(task.cwd)]
    unmerged = _unmerged(found, problems)
    lines = [
        *(f"the lease of {t.slug} has run out; {t.sid or 'no session'} held it" for t in expired),
        *(f"{branch} in {folder} is not merged" for folder, branch in unmerged),
        *(
            f"a check of {t.slug} lost a secret, and cannot run: {c}"
            for t in still_open
            for c in t.checks
            if c.is_redacted
        ),
        *(f"the folder of {task.slug} is missing: {task.cwd}" for task in missing),
        *(["to take one up again: start-operator SLUG --cwd DIR [--worktree]"] if restored else []),
    ]
    answer = Answer.headed(
        f"{len(restored)} of {len(slugs)} tasks {'would be ' * dry_run}restored",
        map(words.one_line, lines),
        problems,
        restored=restored,
        open=[task.slug for task in still_open],
        expired=[{"slug": task.slug, "sid": task.sid or None} for task in expired],
        unmerged=[{"repository": folder, "branch": branch} for folder, branch in unmerged],
        missing=[task.cwd for task in missing],
    )
    answer.notes += [] if dry_run else schedule.reload()
    return answer


def _clone(source: str | None, cleanup: ExitStack, *, dry_run: bool) -> str:
    """The folder to restore from. A fleet with no repository of its own goes on with this one."""
    if source is None:
        return repository()
    is_clone = os.path.isdir(f"{source}/.git")
    if not dry_run and not os.path.isdir(repository(".git")):
        sync.adopt(source)
        if is_clone and (upstream := git.word(source, "config", "remote.origin.url")):
            sync.adopt(upstream)
        return source if is_clone else repository()
    if is_clone:
        return source
    sync.clone_into(folder := cleanup.enter_context(files.scratch()), source)
    return folder


def _restore(clone: str, slug: str, *, dry_run: bool) -> tuple[Task, bool]:
    """The task as it now stands here, and whether it has just come back."""
    with nullcontext() if dry_run else tasks.locked(slug):
        if here := tasks.load(slug):
            return here, False
        tasks.check_new_slug(slug)
        copies = {name: f"{clone}/tasks/{slug}/{name}" for name in durable.NAMES}
        if not (task := store.load(copies[durable.RECORD], Task)) or task.slug != slug:
            raise CouldNotLook(f"{copies[durable.RECORD]} is missing, or is another task's")
        for name, copy in () if dry_run else copies.items():
            if (
                os.path.isfile(copy)
                and not os.path.islink(copy)
                and not os.path.lexists(tasks.path(slug, name))
            ):
                files.replace(tasks.path(slug, name), files.read(copy) or b"")
    return task, True


def _unmerged(found: list[Task], problems: list[str]) -> list[tuple[str, str]]:
    """Each against its own base. git is asked once for each base, however many tasks there are."""
    by_base: dict[tuple[str, str], set[str]] = {}
    for tree in (task.worktree for task in found if task.worktree):
        by_base.setdefault((tree.repository, tree.base), set()).add(tree.branch)
    unmerged = []
    for (folder, base), branches in sorted(by_base.items()):
        try:
            if os.path.isdir(folder):
                asking = (
                    "for-each-ref",
                    "--format=%(refname)",
                    f"--no-merged={git.commit(folder, base) or 'HEAD'}",
                )
                refs = git.run(folder, *asking, "refs/heads", "refs/remotes").split()
                names = {ref.split("/", 2 + ref.startswith("refs/remotes/"))[-1] for ref in refs}
                unmerged += [(folder, branch) for branch in sorted(branches & names)]
        except CouldNotLook as error:
            problems.append(f"at the branches of {folder}: {error}")
    return unmerged
