"""How far a task has come. Commands, supervisor and dashboards all take it from here."""

from __future__ import annotations

from collections.abc import Container

import msgspec

from fleettools.observe import artifacts
from fleettools.records.task import Task
from fleettools.records.terms import Phase


class Row(msgspec.Struct):
    slug: str
    state: str
    phase: Phase | None
    attempt: int
    sid: str | None
    reached: dict[Phase, float]
    """Its phase table: when this attempt reached each."""
    landed: bool = False
    """Its results are all there, and were never published."""
    approved: bool | None = None
    note: str = ""

    @property
    def standing(self) -> str:
        verdict = {True: "approved", False: "not approved", None: ""}[self.approved]
        return ", ".join(filter(None, [self.phase, "results landed" * self.landed, verdict]))


def phase(task: Task, leased: Container[str]) -> Phase | None:
    if not task.contract:
        return Phase.VERIFIED if task.verified_at else Phase.DISPATCHED if task.checks else None
    return Phase.LOST if task.is_lost(leased) else task.contract.phase


def row(task: Task, leased: Container[str]) -> Row:
    made = Row(task.slug, task.state, phase(task, leased), 1, task.sid or None, {})
    if contract := task.contract:
        made.attempt, made.reached = contract.attempt, contract.reached
        made.landed = task.is_open and artifacts.have_landed(task)
        made.approved = min(
            {a.approved for a in contract.published if a.approved is not None}, default=None
        )
    elif task.checks:
        made.reached = {Phase.DISPATCHED: task.started_at}
        made.reached |= {Phase.VERIFIED: task.verified_at} if task.verified_at else {}
    return made
