"""GitHub Actions: workflows, their runs, and the jobs of a run."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime

import msgspec

from fleettools.core import gh

APP = "github-actions"
FAILURES = ("failure", "timed_out", "startup_failure")
"""The conclusions that say something of the code. One that was cancelled says nothing."""


class Workflow(msgspec.Struct):
    id: int
    name: str
    path: str
    state: str

    @property
    def file(self) -> str:
        return self.path.rpartition("/")[2]


class Run(msgspec.Struct, kw_only=True):
    id: int
    workflow_id: int
    path: str
    event: str
    head_sha: str
    head_branch: str | None
    status: str | None
    conclusion: str | None
    created_at: datetime
    html_url: str
    run_attempt: int = 1
    check_suite_id: int | None = None

    @property
    def file(self) -> str:
        return self.path.partition("@")[0].rpartition("/")[2]

    @property
    def has_ended(self) -> bool:
        return self.status == "completed"


class Step(msgspec.Struct):
    name: str
    conclusion: str | None


class Job(msgspec.Struct):
    id: int
    name: str
    conclusion: str | None
    check_run_url: str
    run_attempt: int = 1
    steps: list[Step] = []

    @property
    def check_id(self) -> str:
        return self.check_run_url.rpartition("/")[2]


def workflows(repo: str) -> list[Workflow]:
    return list(gh.each(f"repos/{repo}/actions/workflows", Workflow, "workflows"))


def runs(repo: str, workflow: int | None = None, **having: str) -> Iterator[Run]:
    """The newest first."""
    within = f"workflows/{workflow}/" if workflow else ""
    return gh.each(f"repos/{repo}/actions/{within}runs", Run, "workflow_runs", **having)


def jobs(repo: str, run: Run) -> list[Job]:
    """Of all its attempts."""
    return list(gh.each(f"repos/{repo}/actions/runs/{run.id}/jobs", Job, "jobs", filter="all"))


def log(repo: str, job: int) -> str:
    return gh.text(f"repos/{repo}/actions/jobs/{job}/logs")
