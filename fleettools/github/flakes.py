"""Counting the reds in a row that have one signature."""

from __future__ import annotations

import re
from collections.abc import Iterable

from fleettools.core import files, paths, store, words
from fleettools.observe.github import checks
from fleettools.observe.github.checks import Check

TOO_MANY = 3
MOST_READ = 20
KEEP = 30 * 86400


class Streak(store.Record):
    reds: dict[str, list[int]] = {}
    """For each signature, the checks that failed with it. One that is seen twice counts once."""


def signature(repo: str, check: Check) -> str:
    """Times, ports and ids differ between two failures that have one cause."""
    said = sorted({re.sub(r"\b\w*\d[\w.]*", "#", text) for text in checks.complaints(repo, check)})
    return words.digest(check.name, check.producer, *said)


def count(subject: str, repo: str, failed: Iterable[Check]) -> list[tuple[Check, int]]:
    """Note how a wait ended. Returns each check that failed, with its run of like reds."""
    signed = [(signature(repo, each), each) for each in list(failed)[:MOST_READ]]
    files.prune(folder := paths.jobs("github", "reds"), KEEP)
    with store.editing(f"{folder}/{words.digest(subject)}.json", Streak, expendable=True) as streak:
        before, streak.reds = streak.reds, {}
        for mark, check in signed:
            if mark not in streak.reds:  # two jobs that fail alike in one run are one red
                # A workflow that fails with no job keeps its id through its attempts.
                red = check.id * 1000 + check.attempt
                streak.reds[mark] = sorted({*before.get(mark, ()), red})[-100:]
    return [(check, len(streak.reds[mark])) for mark, check in signed]
