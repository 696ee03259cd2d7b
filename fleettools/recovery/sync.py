"""`fleet sync`."""

from __future__ import annotations

import os
from contextlib import AbstractContextManager

import click

from fleettools.core import files, freeze, git, paths, scrub, words
from fleettools.core.command import command, dry_run
from fleettools.core.log import log, logged
from fleettools.core.verdict import Answer, CouldNotLook, Refused
from fleettools.observe import caller
from fleettools.records import schedule
from fleettools.records import task as tasks
from fleettools.recovery import durable
from fleettools.recovery.durable import repository

TOOL = "sync"
TIMEOUT = 240


def lock() -> AbstractContextManager[None]:
    return files.locked(paths.jobs(TOOL, "lock"), timeout=TIMEOUT)


def remote() -> str | None:
    return (
        git.word(repository(), "config", "remote.origin.url")
        if os.path.isdir(repository(".git"))
        else None
    )


def adopt(url: str) -> None:
    """Have the repository push there. With none yet, it begins as a clone."""
    if os.path.isdir(repository(".git")):
        git.run(
            repository(), "remote", "set-url" if remote() else "add", "--", "origin", _whole(url)
        )
    else:
        files.make_folder(repository())
        clone_into(repository(), url)


def clone_into(folder: str, url: str) -> None:
    # As plain files, so that no link in it can lead a read or a write elsewhere.
    _reach(folder, "clone", "--quiet", "--config=core.symlinks=false", "--", _whole(url), ".")
    # A new remote's HEAD may name a branch that was never pushed.
    branches = git.run(
        folder, "for-each-ref", "--format=%(refname:strip=3)", "refs/remotes"
    ).split()
    if branches and not git.commit(folder, "HEAD"):
        git.run(folder, "checkout", "--quiet", branches[0])


def _reach(folder: str, *arguments: str) -> None:
    """git's complaint can repeat a URL, and a password in that."""
    try:
        git.run(folder, *arguments, timeout=TIMEOUT)
    except CouldNotLook as error:
        raise CouldNotLook(words.one_line(scrub.redact(str(error)))[:400]) from error


def _whole(url: str) -> str:
    return os.path.abspath(url) if os.path.exists(url) else url


@command(example="fleet sync --remote git@example.com:me/fleet-state.git")
@click.option("--remote", "url", metavar="URL", help="A private repository to push to from now on.")
@click.option("--scheduled", is_flag=True, hidden=True)
@dry_run
def sync(url: str | None, scheduled: bool, dry_run: bool) -> Answer:
    """Commit the tasks, their registers and their hand-overs, and push them.

    No lock, lease or credential goes, and what looks like a secret in their text is left out.
    """
    with logged(TOOL, "SYNC"), lock():
        if scheduled:
            freeze.check()
        notes = []
        if url is not None:
            caller.insist_on_no_session("choosing where the tasks are pushed")
            if dry_run:
                return Answer(f"OK would push to {scrub.redact(url)}")
            if os.path.isdir(repository(".git")):  # a mistyped one must not replace one that works
                _reach(repository(), "ls-remote", "--", _whole(url))
            adopt(url)
            notes = schedule.reload()
        if not remote():
            raise Refused(
                "there is no remote, so nothing was committed; run fleet sync --remote URL"
            )
        staged = git.names(repository(), "diff", "--cached", "--name-only", "--no-renames")
        if strays := [path for path in staged if not durable.is_durable(path)]:
            raise Refused(
                f"{words.some(strays)} is staged in {repository()}, and is no durable state"
            )
        changed, cleaned, problems = _copy(dry_run=dry_run)
        if not dry_run:
            _commit_and_push()
    if cleaned:
        notes.append(f"What looks like a secret was left out of {words.some(cleaned)}.")
    summary = f"{words.count(len(changed), 'changed task')} {'would be ' * dry_run}pushed"
    answer = Answer.headed(summary, (), problems, changed=changed)
    answer.notes += notes
    if not dry_run:
        log(TOOL, f"SYNC {answer.text}")
    return answer


def _copy(*, dry_run: bool) -> tuple[list[str], list[str], list[str]]:
    """The tasks that changed, those that held a secret, and any problems. Nothing is removed."""
    changed, cleaned, problems = dict[str, None](), dict[str, None](), []
    for slug in tasks.slugs():
        try:
            for copy in list(durable.due(slug)):
                if files.read(copy.path) != copy.content:
                    changed[slug] = None
                    cleaned |= {} if copy.is_whole else {slug: None}
                if not dry_run:
                    files.replace(copy.path, copy.content, durable=False)
                    os.utime(copy.path, ns=(copy.written_at, copy.written_at))
        except CouldNotLook as error:
            problems.append(str(error))
    return [*changed], [*cleaned], problems


def _commit_and_push() -> None:
    folder = repository()
    differing = git.names(folder, "ls-files", "--modified", "--others")
    if wanted := [*filter(durable.is_durable, differing)]:
        git.run(
            folder,
            "update-index",
            "--add",
            "--remove",
            "-z",
            "--stdin",
            stdin="\0".join([*wanted, ""]),
        )
    if git.names(folder, "diff", "--cached", "--name-only"):
        git.run(
            folder, "commit", "--quiet", "--no-gpg-sign", "-m", "Sync the fleet's tasks", as_us=True
        )
    try:
        if git.commit(folder, "HEAD"):
            _reach(folder, "push", "--quiet", "origin", "HEAD")
    except CouldNotLook as error:
        raise CouldNotLook(f"it is committed in {folder}, but NOT PUSHED: {error}") from error
