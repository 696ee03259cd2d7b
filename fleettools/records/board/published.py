"""Reading a board from its remote, and writing it there by compare-and-swap."""

from __future__ import annotations

import re
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, TypeVar

from fleettools.core import files, git, paths, programs, words
from fleettools.core.verdict import CouldNotLook, Refused
from fleettools.records.board import model
from fleettools.records.board.draft import Draft
from fleettools.records.board.places import ITSELF, Place, Unknown

T = TypeVar("T")

PATIENCE = 120.0
_HEADS = "refs/heads/"
# Where the branch is checked out, git brings the checkout along, or refuses if that holds any
# change. To move the branch alone would have the person's next commit undo ours.
_RECEIVER = "--receive-pack=git -c receive.denyCurrentBranch=updateInstead receive-pack"


class Copy(NamedTuple):
    draft: Draft
    commit: str
    ref: str
    mode: str


class Written(NamedTuple):
    commit: str
    was_changed: bool


def read(place: Place, ref: str | None = None) -> Copy:
    ref, commit = _resolve(place, ref or place.branch)
    source = f"{place.file} at {ref.removeprefix(_HEADS)}"
    entry = git.run(
        place.folder, "ls-tree", "-l", commit, "--", place.file, GIT_LITERAL_PATHSPECS="1"
    )
    if not entry.startswith("100"):
        raise Unknown(f"there is no file {source}; a board counts once it is committed and pushed")
    mode, _, blob, size = entry.split()[:4]
    if int(size) > model.MOST_BYTES:
        raise CouldNotLook(f"{source} is over its limit of {model.MOST_BYTES:,} bytes")
    text = files.decode(content := git.blob(place.folder, blob), source)
    bom = "\ufeff" * content.startswith("\ufeff".encode())
    return Copy(Draft(bom + text, source), commit, ref, mode)


def write(place: Place, change: Callable[[Draft], T], why: str) -> tuple[T, Written]:
    """`change` is applied to what is there until that needs no change, and so it is read back.

    Returns what it gave for the text that was replaced, or if none was, for the one that stands.
    """
    import random

    deadline, made = time.monotonic() + PATIENCE, list[T]()
    # Writers on this machine stand in line. The swap is what keeps everybody else's work.
    with files.locked(
        paths.jobs("boards", "writing", f"{words.digest(place.folder)}.lock"), PATIENCE
    ):
        copy, conflicts = read(place), 0
        while True:
            outcome = change(copy.draft)
            if not copy.draft.is_changed:
                return (made or [outcome])[0], Written(copy.commit, bool(made))
            if time.monotonic() > deadline:
                raise CouldNotLook(f"others have kept changing {place.name} for {PATIENCE:g}s")
            commit, failure = _commit(place, copy, why), None
            try:
                _push(place, copy, commit)
            except (programs.Failed, programs.TimedOut) as error:
                failure, conflicts = error, conflicts + 1
                time.sleep(random.uniform(0, min(2, 0.05 * conflicts**2)))
            before, copy = copy, read(place)
            made += [outcome] if not failure or copy.commit == commit else []
            if copy.commit == before.commit and (conflicts > 3 or not _is_contention(failure)):
                raise _not_taken(place, failure)


def try_the_door(place: Place, copy: Copy) -> None:
    """Raises if the remote would not let us push. Its own rules show only on a real push."""
    _push(place, copy, copy.commit, "--dry-run")


def _is_contention(failure: CouldNotLook | None) -> bool:
    return "lock" in str(failure)


def _not_taken(place: Place, failure: CouldNotLook | None) -> CouldNotLook | Refused:
    if not failure:
        return CouldNotLook(f"{place.name} was pushed, but does not read back so")
    if not (rejected := re.search(r"\[remote rejected\].*\((.*)\)", str(failure))):
        return failure
    remedy = (
        "commit what is changed there" if place.remote == ITSELF else "give it a branch of its own"
    )
    return Refused(f"{place.name} was not written: {rejected[1]}; {remedy}")


def _resolve(place: Place, wanted: str | None) -> tuple[str, str]:
    """The remote's name for it, and its commit, which is then here."""
    wanted = wanted and wanted.removeprefix(f"{place.remote}/")
    usual = [f"{_HEADS}main", f"{_HEADS}master"]
    names = [f"{_HEADS}{wanted}", f"refs/tags/{wanted}", wanted] if wanted else ["HEAD", *usual]
    listing = git.run(place.folder, "ls-remote", "--symref", "--", place.remote, *names)
    tips = {name: commit for commit, name in re.findall(r"(?m)^([0-9a-f]+)\t(.*)", listing)}
    if not wanted and (default := re.search(r"(?m)^ref: (.*)\tHEAD$", listing)) and "HEAD" in tips:
        tips[default[1]] = tips["HEAD"]
        # In a checkout, HEAD is only the branch that somebody is working on.
        names = [*usual, default[1]] if place.remote == ITSELF else [default[1]]
    if not (name := next((each for each in names if each in tips), None)):
        if wanted and re.fullmatch("[0-9a-f]{7,64}", wanted):
            _resolve(place, None)
            if commit := git.commit(place.folder, wanted):
                return wanted, commit
        raise Unknown(f"the repository of {place.name} has no {wanted or 'default branch'}")
    if not (commit := git.commit(place.folder, tips[name])):
        alone = ("--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap=")
        git.run(place.folder, "fetch", "--quiet", *alone, "--", place.remote, name)
        if not (commit := git.commit(place.folder, tips[name])):
            raise CouldNotLook(f"{name} of {place.name} was rewritten while it was being read")
        with suppress(programs.Failed):  # it only makes the next fetch smaller
            git.run(place.folder, "update-ref", f"refs/fleettools/boards/{place.key}", commit)
    return name, commit


def _commit(place: Place, copy: Copy, why: str) -> str:
    with files.scratch() as scratch:

        def run(*arguments: str, stdin: str = "") -> str:
            index = f"{scratch}/index"
            own = ("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false")
            said = git.run(
                place.folder, *own, *arguments, stdin=stdin, as_us=True, GIT_INDEX_FILE=index
            )
            return said.strip()

        blob = run("hash-object", "-w", "--stdin", stdin=copy.draft.text())
        run("read-tree", copy.commit)
        run("update-index", "--cacheinfo", copy.mode, blob, place.file)
        return run(
            "commit-tree", run("write-tree"), "-p", copy.commit, stdin=f"{place.name}: {why}\n"
        )


def _push(place: Place, copy: Copy, commit: str, *options: str) -> None:
    if not copy.ref.startswith(_HEADS):
        raise Refused(f"{place.name} is at {copy.ref}, which is no branch")
    swap = (f"--force-with-lease={copy.ref}:{copy.commit}", *[_RECEIVER] * (place.remote == ITSELF))
    alone = ("--no-verify", "--no-follow-tags", "--no-recurse-submodules")
    git.run(
        place.folder, "push", *alone, *swap, *options, "--", place.remote, f"{commit}:{copy.ref}"
    )
