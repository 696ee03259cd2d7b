"""A directory's branch, from git's files: starting git for each session would cost too much."""

import os
from contextlib import suppress
from functools import cache


def branch(folder: str) -> str | None:
    """The branch, or the short commit when detached. None outside a repository."""
    if not (git := _git_folder(folder)):
        return None
    with suppress(OSError), open(f"{git}/HEAD", encoding="utf-8", errors="replace") as file:
        head = file.read().strip()
        name = head.removeprefix("ref: refs/heads/") if head.startswith("ref: ") else head[:7]
        return None if name == ".invalid" else name  # a reftable repository keeps it elsewhere
    return None


@cache
def _git_folder(folder: str) -> str | None:
    try:
        with open(f"{folder}/.git", "rb") as file:  # in a worktree or submodule it is a pointer
            return os.path.join(folder, os.fsdecode(file.read().removeprefix(b"gitdir:").strip()))
    except IsADirectoryError:
        return f"{folder}/.git"
    except OSError:
        parent = os.path.dirname(folder)
        return _git_folder(parent) if parent != folder else None
