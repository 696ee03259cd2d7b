"""The files in which a worker returns its results."""

from __future__ import annotations

import os
import re
import stat
from contextlib import suppress

from fleettools.core import files
from fleettools.core.verdict import Refused
from fleettools.records.task import Task
from fleettools.records.terms import Artifact

_AGAINST = r"\b(rejected|(dis|un)approved|changes[ _-]requested)\b"
_HARMLESS = r"\bno (findings|issues|blockers|concerns|comments|changes)\b"
_DOUBT = (
    r"\?|n['\u2019]t\b|\b(not?|never|cannot|false|if|once|until|unless|pending|when|but|except"
    r"|after|before|subject|provided|assuming|conditional(ly)?|partial(ly)?)\b"
)


def verdict_in(line: str) -> bool | None:
    """Whether it approves, if it says. `NOT APPROVED` does not, nor does `APPROVED, but…`."""
    line = re.sub(r"[*`]|\b_+|_+\b", " ", line.lower())
    if re.search(_AGAINST, line):
        return False
    if not re.search(r"(?<![^\W_])approved(?![^\W_])", line):
        return None
    # It opens the line or a clause, and nothing in the line takes it back.
    stands_alone = re.search(r"(^\W*|[:,.]\s*|\s[-\u2013\u2014]\s+)approved(?![\w-])", line)
    return bool(stands_alone) and not re.search(_DOUBT, re.sub(_HARMLESS, "", line))


def first_line(start: bytes) -> str:
    return start.decode("utf-8-sig", errors="replace").strip().partition("\n")[0]


def objection(path: str, since: float) -> str | None:
    """Why this is not a result. A link could vouch for bytes that the worker never wrote."""
    with files.trying("read", path), suppress(FileNotFoundError, NotADirectoryError):
        if not stat.S_ISREG((status := os.lstat(path)).st_mode):
            return f"{path} is not a regular file"
        return None if status.st_mtime >= since else f"{path} is older than the dispatch"
    return f"{path} is missing"


def read(path: str, since: float) -> Artifact:
    import hashlib

    if found := objection(path, since):
        raise Refused(found)
    with files.trying("read", path), open(path, "rb") as file:
        approved = verdict_in(first_line(file.read(4096)))
        file.seek(0)
        return Artifact(path, hashlib.file_digest(file, "sha256").hexdigest(), approved)


def have_landed(task: Task) -> bool:
    """All of its results are there, and none is published."""
    if not (task.contract and task.results and task.dispatched_at) or task.contract.published:
        return False
    return not any(objection(path, task.dispatched_at) for path in task.results)


def not_as_published(task: Task) -> str | None:
    """None if it owes no results, or each is still what was published."""
    if not (task.contract and task.results):
        return None
    if not task.contract.published:
        return "its results are not published"
    for artifact in task.contract.published:
        try:
            if read(artifact.path, task.dispatched_at or 0) != artifact:
                return f"{artifact.path} has changed since it was published"
        except Refused as refusal:
            return str(refusal)
    return None
