"""Fast-forwarding one checkout. It never resets, stashes, cleans or switches."""

from __future__ import annotations

import os
import time
from fnmatch import fnmatchcase

from fleettools.core import git, programs, words
from fleettools.core.settings import Doctrine
from fleettools.core.verdict import CouldNotLook, Refused
from fleettools.records import pulls
from fleettools.records.pulls import Pull, State


def advance(pull: Pull, rules: Doctrine, *, dry_run: bool) -> tuple[State, str]:
    """Notes the branch and the time of the fetch in `pull`. A dry run fetches nothing."""
    folder = pull.checkout
    if not os.path.isdir(folder) or git.top(folder) != folder:
        raise CouldNotLook("it is not the root of a git checkout")
    pull.branch = branch = _its_branch(pull, rules)
    _check_on(folder, branch)
    remote = git.word(folder, "config", "--get", f"branch.{branch}.remote")
    if not remote:
        raise Refused(f"{branch} follows no remote branch")
    if not dry_run:
        git.run(
            folder,
            "fetch",
            "--quiet",
            "--no-auto-gc",
            "--prune",
            "--",
            remote,
            timeout=rules.timeout.seconds,
        )
        pull.fetched_at = time.time()
    if not (tip := git.commit(folder, f"{branch}@{{upstream}}")):
        raise Refused(f"what {branch} follows has gone from {remote}")
    ahead, behind = map(
        int, git.run(folder, "rev-list", "--left-right", "--count", f"HEAD...{tip}").split()
    )
    if not behind:
        return State.CURRENT, f"at {tip[:7]}" + f", and {ahead} ahead" * bool(ahead)
    if ahead:
        raise Refused(f"it has diverged: {ahead} ahead and {behind} behind")
    _check_allowed(folder, tip, rules)
    _check_on(folder, branch)  # a fetch takes long enough for somebody to switch
    if dry_run:
        return State.ADVANCED, f"would try {words.count(behind, 'commit')}, as last fetched"
    merge = ("merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", tip)
    try:
        # Stopped half way it would leave a mixture of two commits, so it has time to spare.
        git.run(
            folder,
            *merge,
            timeout=max(rules.timeout.seconds, 180),
            GIT_REFLOG_ACTION="doctrine-pull",
        )
    except programs.Failed as error:
        raise Refused(f"{behind} behind: {words.one_line(str(error))[:400]}") from error
    return State.ADVANCED, f"by {words.count(behind, 'commit')} to {tip[:7]}"


def _its_branch(pull: Pull, rules: Doctrine) -> str:
    """As the settings say; else the remote's default; else the one that it was first seen on."""
    named = {pulls.resolved(checkout): name for checkout, name in rules.branches.items()}
    default = git.word(pull.checkout, "symbolic-ref", "--quiet", "refs/remotes/origin/HEAD") or ""
    found = named.get(pull.checkout) or default.removeprefix("refs/remotes/origin/")
    if not (found := found or pull.branch or git.branch(pull.checkout) or ""):
        raise Refused("it is on no branch")
    return found


def _check_on(folder: str, branch: str) -> None:
    if (now := git.branch(folder)) != branch:
        raise Refused(f"it is on {now or 'no branch'}, and not on {branch}")


def _check_allowed(folder: str, tip: str, rules: Doctrine) -> None:
    lists = {pulls.resolved(checkout): patterns for checkout, patterns in rules.allow.items()}
    if (allowed := lists.get(folder)) is None:
        return
    patterns = [each for given in allowed for each in (given, f"{given.rstrip('/')}/*")]
    changed = git.names(folder, "diff", "--name-only", "--no-renames", "HEAD", tip, "--")
    if outside := [name for name in changed if not any(fnmatchcase(name, p) for p in patterns)]:
        raise Refused(f"the whole batch is held, since it changes {words.some(outside)}")
