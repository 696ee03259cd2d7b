"""What would be lost with a worktree. `git status` does not show all of it."""

from __future__ import annotations

import os
from itertools import pairwise

from fleettools.core import git, words
from fleettools.core.verdict import Refused


def check_nothing_is_lost(path: str) -> None:
    status = git.names(
        path,
        "status",
        "--porcelain",
        "--no-renames",
        "--untracked-files=normal",
        "--ignore-submodules=none",
    )
    if changed := [line[3:] for line in status] + _hidden_edits(path):
        raise Refused(f"{path} has uncommitted work: {words.some(changed)}")
    for commit in ("HEAD", *_left_detached(path)):
        if not branch_holding(path, commit):
            raise Refused(
                f"{path} has a commit that no branch holds; there, run git branch NAME {commit}"
            )
    for parent, folders, names in os.walk(path):
        if parent != path and ".git" in (*folders, *names):
            _check_inner(parent, path)
        folders[:] = [name for name in folders if name not in (".git", "node_modules")]


def branch_holding(path: str, commit: str) -> str | None:
    listing = ("for-each-ref", "--count=1", "--format=%(refname:short)", f"--contains={commit}")
    return git.word(path, *listing, "refs/heads", "refs/remotes")


def _hidden_edits(path: str) -> list[str]:
    """Files that git has been told to take for unchanged, and that are not."""
    found = []
    for entry in git.names(path, "ls-files", "-v", "--stage"):
        (tag, _, blob, _), name = entry.partition("\t")[0].split(), entry.partition("\t")[2]
        hidden = (tag.islower() or tag == "S") and os.path.isfile(os.path.join(path, name))
        if hidden and git.word(path, "hash-object", "--", name) != blob:
            found.append(name)
    return found


def _left_detached(path: str) -> list[str]:
    """Commits that were made with no branch, and then switched away from.

    The worktree's own reflog is the only record of them, and goes with it.
    """
    newest_first = [
        line.split(" ", 1) for line in git.run(path, "reflog", "--format=%H %gs").splitlines()
    ]
    return [
        commit[:12]
        for (_, then), (commit, how) in pairwise(newest_first)
        if then.startswith(f"checkout: moving from {commit}") and not how.startswith("checkout")
    ]


def _check_inner(inner: str, outer: str) -> None:
    """A submodule, a clone or another worktree, whether or not git ignores it."""
    if f"worktree {inner}\n" in git.run(outer, "worktree", "list", "--porcelain"):
        raise Refused(f"{inner} is another worktree; remove that first")
    if git.names(inner, "status", "--porcelain") or git.word(
        inner, "rev-list", "-1", "--all", "--not", "--remotes", "--tags"
    ):
        raise Refused(f"the repository {inner} has work that is uncommitted, or was never pushed")
