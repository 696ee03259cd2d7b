"""How a task's checks last came out."""

from __future__ import annotations

import msgspec

from fleettools.core import store
from fleettools.core.verdict import Verdict
from fleettools.records import task as tasks
from fleettools.records.task import Task

NAME = "result.json"
OBSERVED, ATTESTED = "observed", "attested"
PASS, FAIL, UNKNOWN = "pass", "fail", "unknown"


class Finding(msgspec.Struct, frozen=True):
    check: str
    outcome: str
    basis: str
    """Observed if we ran it. A file is only attested: its writer says so."""
    detail: str

    def __str__(self) -> str:
        return f"{self.outcome} ({self.basis}) {self.check}{self.detail and f': {self.detail}'}"


class Result(store.Record):
    began: float
    findings: list[Finding]
    ended: float = 0

    @property
    def unmet(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.outcome != PASS]

    @property
    def verdict(self) -> Verdict:
        """One failure settles it, whatever could not be told. An empty list is no pass."""
        outcomes = {finding.outcome for finding in self.findings}
        if FAIL in outcomes or not outcomes:
            return Verdict.REFUSED
        return Verdict.OK if outcomes == {PASS} else Verdict.COULD_NOT_LOOK


def save(slug: str, result: Result) -> None:
    store.save(tasks.path(slug, NAME), result)


def of(task: Task) -> Result | None:
    """None also for one from an earlier attempt, or from before the checks last changed."""
    found = store.load(tasks.path(task.slug, NAME), Result) if task.checks else None
    if not found or found.began < (task.dispatched_at or 0):
        return None
    return found if [f.check for f in found.findings] == [*map(str, task.checks)] else None


def unmet(task: Task) -> list[str]:
    """The checks that are not on record as passing."""
    found = of(task)
    return [finding.check for finding in found.unmet] if found else [*map(str, task.checks)]
