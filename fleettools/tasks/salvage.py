"""`fleet task salvage`: uncommitted work, kept in a commit that nothing else points to."""

from __future__ import annotations

import os
import time

from fleettools.core import git
from fleettools.core.command import command, dry_run
from fleettools.core.verdict import Answer, Refused
from fleettools.observe import changes
from fleettools.records import task as tasks
from fleettools.records.task import Task
from fleettools.tasks.access import existing, slug_argument

PREFIX = "WIP-UNREVIEWED (do not treat as reviewed):"


@command(example="fleet task salvage fix-login")
@slug_argument
@dry_run
def salvage(slug: str, dry_run: bool) -> Answer:
    """Commit a task's uncommitted work to a ref of its own, marked as unreviewed.

    No branch, index or working file changes, and nothing is pushed.
    """
    if not in_git(task := existing(slug)):
        raise Refused(f"{slug} works in {task.cwd}, which is in no git repository")
    with tasks.locked(slug):
        ref = keep(task, "asked for", dry_run=dry_run)
    said = (
        f"its work {'would be' if dry_run else 'is'} in {ref}" if ref else "nothing is uncommitted"
    )
    return Answer(f"OK {said}", slug=slug, ref=ref)


def in_git(task: Task) -> bool:
    return os.path.isdir(task.cwd) and git.top(task.cwd) is not None


def refs(task: Task) -> list[str]:
    """The newest first."""
    listing = ("for-each-ref", "--sort=-refname", "--format=%(refname)", _folder(task))
    return git.run(task.cwd, *listing).split()


def keep(task: Task, why: str, *, dry_run: bool = False) -> str | None:
    """The ref that holds its work as it is now; None if all is committed. Call with its lock."""
    folder, head = task.cwd, git.commit(task.cwd, "HEAD")
    with changes.private_index(folder) as index:
        git.run(folder, "add", "--all", ":/", GIT_INDEX_FILE=index)
        tree = git.run(folder, "write-tree", GIT_INDEX_FILE=index).strip()

    def holds_it(commit: str) -> bool:
        return git.word(folder, "rev-parse", f"{commit}^{{tree}}") == tree

    if holds_it(head) if head else not git.run(folder, "ls-tree", tree):
        return None
    earlier = refs(task)
    if earlier and holds_it(earlier[0]):
        return earlier[0]
    ref = f"{_folder(task)}/{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{len(earlier) + 1:03d}"
    if not dry_run:
        making = ("commit-tree", "--no-gpg-sign", *(("-p", head) if head else ()), tree)
        commit = git.run(folder, *making, "-m", f"{PREFIX} {task.slug}, {why}", as_us=True)
        git.run(folder, "update-ref", ref, commit.strip(), "")
        tasks.register(task.slug, "fleet task salvage", task.epoch, f"its work is in {ref}: {why}")
    return ref


def _folder(task: Task) -> str:
    """git allows no name with `..` in it, or that ends in `.` or `.lock`."""
    return f"refs/salvage/{task.slug.replace('.', '%')}"
