"""A task's work, as git sees it: committed or not, new files included. The index is not touched."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from fleettools.core import files, git, paths, store
from fleettools.core.verdict import CouldNotLook
from fleettools.records.task import Task, Worktree

AT_ONCE = 8
IN_THE_JOB = 64
GOOD_FOR = 900
"""Seconds for which a view leaves measuring to the scheduled job."""


class Size(store.Record):
    at: float
    files: int
    added: int
    removed: int

    def __str__(self) -> str:
        return f"+{self.added} -{self.removed}"


def since(tree: Worktree) -> str:
    """Where it left its base, so that what it has merged in from there is not its work."""
    base = git.commit(tree.path, tree.base) or tree.base_commit
    left_at = git.word(tree.path, "merge-base", "HEAD", base)
    # Once the base has taken all of it, only the commit that it began at still shows its work.
    return (
        left_at if left_at and left_at != git.commit(tree.path, "HEAD") else _began(tree, left_at)
    )


def _began(tree: Worktree, left_at: str | None) -> str:
    own_commits = re.search(r"(?m)^commit", git.run(tree.path, "reflog", "--format=%gs"))
    return left_at if left_at and not own_commits else tree.base_commit


@contextmanager
def private_index(folder: str) -> Iterator[str]:
    """The path of a copy of the index, for git to change instead of the real one."""
    import shutil

    index = git.word(folder, "rev-parse", "--path-format=absolute", "--git-path", "index") or ""
    with files.scratch() as private:
        with files.trying("write a copy of", index), suppress(FileNotFoundError):
            shutil.copy2(index, f"{private}/index")
        yield f"{private}/index"


def diff(folder: str, base: str, *options: str) -> str:
    with private_index(folder) as index:
        noting = ("add", "--intent-to-add", "--ignore-errors", ":/")
        git.run(folder, *noting, fine=(0, 1), GIT_INDEX_FILE=index)
        return git.run(folder, "diff", "--no-ext-diff", *options, base, "--", GIT_INDEX_FILE=index)


def measure(task: Task) -> Size:
    assert task.worktree
    counted = diff(task.worktree.path, since(task.worktree), "--numstat")
    rows = re.findall(r"(?m)^(\d+|-)\t(\d+|-)\t", counted)
    added, removed = (sum(int(row[n]) for row in rows if row[n] != "-") for n in (0, 1))
    store.save(_path(task), size := Size(time.time(), len(rows), added, removed))
    return size


def sizes(tasks: Sequence[Task], *, older_than: float, most: int = AT_ONCE) -> dict[str, Size]:
    """By slug. git is slow, so of those that are `older_than` seconds, only `most` are measured."""
    tasks = [task for task in tasks if task.own_worktree and os.path.isdir(task.cwd)]
    found: dict[str, Size] = {}
    for task in tasks:
        with suppress(CouldNotLook):
            if size := store.load(_path(task), Size):
                found[task.slug] = size

    def age(task: Task) -> float:
        return abs(time.time() - found[task.slug].at) if task.slug in found else float("inf")

    def refresh(task: Task) -> None:
        found.pop(task.slug, None)
        with suppress(CouldNotLook):  # it shows as unknown, and `fleet diff` says why
            found[task.slug] = measure(task)

    if due := sorted((task for task in tasks if age(task) >= older_than), key=age)[-most:]:
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(4) as threads:
            list(threads.map(refresh, due))
    return found


def _path(task: Task) -> str:
    return paths.jobs("tasks", task.slug, "size.json")
