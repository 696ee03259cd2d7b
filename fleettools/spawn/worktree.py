"""A git worktree and a branch for one task, beside its repository."""

from __future__ import annotations

import os
import shutil
import zlib
from collections.abc import Callable
from functools import partial

from fleettools.act import environment
from fleettools.core import files, git, paths, programs
from fleettools.core.command import progress
from fleettools.core.verdict import Refused
from fleettools.records.task import Worktree

INCLUDE = ".worktreeinclude"
SET_UP_TIMEOUT = 900.0


def plan(slug: str, cwd: str, base: str | None, earlier: Worktree | None) -> tuple[Worktree, str]:
    """The worktree, and the folder in it that matches `cwd`. Nothing is made."""
    if not (top := git.top(cwd)):
        raise Refused(f"{cwd} is not in a git repository, so it can have no worktree")
    listing = git.run(top, "worktree", "list", "--porcelain")
    repository = listing.partition("\n")[0].removeprefix("worktree ")
    # Not in `.claude/worktrees`, which Claude Code's own exit deletes.
    path, branch = f"{repository}.worktrees/{slug}", f"fleet/{slug}"
    inside = os.path.normpath(os.path.join(path, os.path.relpath(cwd, top)))
    if base and (os.path.lexists(path) or git.commit(top, f"refs/heads/{branch}")):
        raise Refused(f"{branch} exists already, and is used as it is; leave --base out")
    if os.path.lexists(path) and f"worktree {path}\n" not in listing:
        raise Refused(f"{path} is in the way, and is no worktree of {repository}")
    if earlier and earlier.path != path and os.path.isdir(earlier.path):
        raise Refused(f"{slug} still has the worktree {earlier.path}; see fleet finish {slug}")
    if not programs.succeeds("git", "check-ref-format", f"refs/heads/{branch}"):
        raise Refused(f"git allows no branch named {branch}; choose another slug")
    if earlier and earlier.path == path and not base:
        return earlier, inside
    if not (commit := git.commit(top, base or "HEAD")):
        raise Refused(f"{base or 'HEAD'} is no commit of {repository}")
    named = git.word(
        top, "rev-parse", "--symbolic-full-name", "--verify", "--quiet", base or "HEAD"
    )
    return Worktree(
        path, repository, branch, named if named and named != "HEAD" else commit, commit
    ), inside


def make(tree: Worktree) -> Callable[[], None] | None:
    """Returns what undoes it, while no session has worked there; None if it was there already."""
    if os.path.isdir(tree.path):
        return None
    exists = git.commit(tree.repository, f"refs/heads/{tree.branch}")
    branch = (
        [tree.path, tree.branch]
        if exists
        else ["--no-track", "-b", tree.branch, tree.path, tree.base_commit]
    )
    with files.locked(_lock(tree), timeout=SET_UP_TIMEOUT):
        # `--force` takes back a path whose worktree was deleted by hand.
        listed = f"worktree {tree.path}\n" in git.run(
            tree.repository, "worktree", "list", "--porcelain"
        )
        git.run(
            tree.repository,
            "worktree",
            "add",
            *["--force"] * listed,
            *branch,
            timeout=SET_UP_TIMEOUT,
        )
    undo = partial(_unmake, tree, with_branch=not exists)
    try:
        _copy_included(tree)
        _set_up(tree)
    except BaseException:
        undo()
        raise
    return undo


def _unmake(tree: Worktree, *, with_branch: bool) -> None:
    with files.locked(_lock(tree), timeout=SET_UP_TIMEOUT):
        git.run(tree.repository, "worktree", "remove", "--force", tree.path)
        if with_branch:
            git.run(tree.repository, "branch", "-D", tree.branch)


def _lock(tree: Worktree) -> str:
    return paths.jobs("worktrees", f"{zlib.crc32(os.fsencode(tree.repository)):08x}.lock")


def _copy_included(tree: Worktree) -> None:
    """Files that git ignores and that the repository's list names, such as `.env`."""
    if not (patterns := files.read_text(os.path.join(tree.repository, INCLUDE))):
        return
    excludes = [
        f"--exclude={line}" for line in map(str.strip, patterns.splitlines()) if line[:1] not in "#"
    ]
    listed = (
        git.names(tree.repository, "ls-files", "--others", "--ignored", *excludes)
        if excludes
        else []
    )
    for name in git.names(tree.repository, "check-ignore", "--stdin", stdin="\0".join(listed)):
        source, copy = (os.path.join(root, name) for root in (tree.repository, tree.path))
        if not os.path.lexists(copy) and not name.endswith("/"):
            with files.trying("copy", source):
                os.makedirs(os.path.dirname(copy), exist_ok=True)
                shutil.copy2(source, copy, follow_symlinks=False)


def _set_up(tree: Worktree) -> None:
    """It is in git's config and not in a tracked file, so that cloning never runs a stranger's."""
    if not (line := git.word(tree.repository, "config", "--get", "fleet.setup")):
        return
    progress(f"Setting up {tree.path}")
    # Into a file, because whatever it leaves running would hold a pipe open.
    with files.scratch() as private:
        shell = (
            "sh",
            "-c",
            'exec sh -c "$1" >"$2" 2>&1',
            "fleet.setup",
            line,
            output := f"{private}/output",
        )
        try:
            env = environment.for_a_child()
            programs.run(*shell, cwd=tree.path, env=env, timeout=SET_UP_TIMEOUT, whole_group=True)
        except programs.Failed as error:
            said = (files.read(output) or b"")[-500:].decode(errors="replace").strip() or error
            raise Refused(f"fleet.setup failed, so nothing was started: {said}") from error
