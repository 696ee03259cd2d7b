"""All that reports on one commit, each with who produced it. No time is read."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from enum import StrEnum
from functools import partial

import msgspec

from fleettools.core import gh
from fleettools.observe.github import actions
from fleettools.observe.github.actions import Job, Run, Step
from fleettools.observe.github.pulls import Account

LAST_LINES = 6
CHECK_RUN, STATUS, WORKFLOW = "check run", "status", "workflow"
POSTED, APP, USER = "posted:", "app:", "user:"
"""A producer is a workflow's file, or starts with one of these. POSTED is for what a workflow
reported through the API: GitHub files that under any run of the commit, and not under its own."""


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    CANCELLED = "cancelled"
    SKIPPED = "skipped"
    RUNNING = "running"

    @property
    def is_red(self) -> bool:
        return self in (Outcome.FAILED, Outcome.CANCELLED)


_OUTCOMES = {
    "success": Outcome.PASSED,
    "skipped": Outcome.SKIPPED,
    "neutral": Outcome.SKIPPED,
    "cancelled": Outcome.CANCELLED,
    "stale": Outcome.CANCELLED,
    "pending": Outcome.RUNNING,
    None: Outcome.RUNNING,
}


class Check(msgspec.Struct, kw_only=True):
    kind: str
    id: int
    name: str
    outcome: Outcome
    producer: str
    title: str = ""
    app_id: int | None = None
    run: Run | None = None
    attempt: int = 0
    steps: list[Step] = []

    def __str__(self) -> str:
        return self.name if self.kind == WORKFLOW else f"{self.name} (by {self.producer})"

    def facts(self) -> dict[str, str | None]:
        event = self.run.event if self.run else None
        return {"name": self.name, "outcome": self.outcome, "by": self.producer, "event": event}


class _App(msgspec.Struct):
    id: int
    slug: str = ""


class _Suite(msgspec.Struct):
    id: int


class _Output(msgspec.Struct):
    title: str | None


class _CheckRun(msgspec.Struct):
    id: int
    name: str
    conclusion: str | None
    external_id: str | None
    app: _App | None
    check_suite: _Suite | None
    output: _Output


class _Status(msgspec.Struct):
    id: int
    context: str
    state: str
    description: str | None
    creator: Account | None


class _Annotation(msgspec.Struct):
    path: str
    annotation_level: str | None
    message: str | None


def of(repo: str, sha: str, event: str | None = None, branch: str | None = None) -> list[Check]:
    """What stands now. With `event` or `branch`, the workflows that ran for others are left out.

    A workflow is itself among them while it runs, and if it failed with no job to show for that.
    """
    runs = [
        run
        for run in actions.runs(repo, head_sha=sha)
        if event in (None, run.event) and branch in (None, run.head_branch)
    ]
    suites = {run.check_suite_id: run for run in runs}
    with gh.pool() as pool:  # after the runs, so that one which has ended has all its checks
        statuses = pool.submit(_statuses, repo, sha)
        check_runs = pool.submit(list[_CheckRun], _check_runs(repo, sha, "all"))
        listed = pool.map(partial(actions.jobs, repo), runs)
    jobs, found = {job.check_id: job for some in listed for job in some}, statuses.result()
    for each in check_runs.result():
        check, run = _from_an_app(each), suites.get(each.check_suite.id if each.check_suite else 0)
        if check.producer != APP + actions.APP:
            found.append(check)
        elif run:
            found.append(_from_a_workflow(check, run, jobs.get(str(each.id)), each.external_id))
        elif not event:  # its run began between our two readings
            found.append(msgspec.structs.replace(check, outcome=Outcome.RUNNING))
    return _standing(found, runs)


def at_a_glance(repo: str, sha: str) -> list[Check]:
    """In three requests, which do not say who produced each."""
    runs, found = list(actions.runs(repo, head_sha=sha)), list(_check_runs(repo, sha, "latest"))
    suites = {each.check_suite.id for each in found if each.check_suite}
    jobless = [_as_a_check(run) for run in runs if run.check_suite_id not in suites]
    return [*map(_from_an_app, found), *jobless, *_newest(_statuses(repo, sha))]


def complaints(repo: str, check: Check) -> Iterator[str]:
    """What a check that failed says of that."""
    yield check.title
    yield from (step.name for step in check.steps if step.conclusion == "failure")
    if check.kind == CHECK_RUN:
        for note in gh.each(f"repos/{repo}/check-runs/{check.id}/annotations", _Annotation):
            yield f"{note.path} {note.message}" if note.annotation_level == "failure" else ""
    if check.steps:  # a job's only annotation is often its exit code
        before, failed, _ = actions.log(repo, check.id).partition("##[error]")
        yield from before.splitlines()[-LAST_LINES:] if failed else ()


def _outcome(conclusion: str | None) -> Outcome:
    return _OUTCOMES.get(conclusion, Outcome.FAILED)


def _check_runs(repo: str, sha: str, which: str) -> Iterator[_CheckRun]:
    return gh.each(f"repos/{repo}/commits/{sha}/check-runs", _CheckRun, "check_runs", filter=which)


def _statuses(repo: str, sha: str) -> list[Check]:
    def producer(account: Account | None) -> str:
        login = account.login if account else "unknown"
        if not (account and account.type == "Bot"):
            return USER + login
        return POSTED if (app := login.removesuffix("[bot]")) == actions.APP else APP + app

    return [
        Check(
            kind=STATUS,
            id=each.id,
            name=each.context,
            outcome=_outcome(each.state),
            producer=producer(each.creator),
            title=each.description or "",
        )
        for each in gh.each(f"repos/{repo}/commits/{sha}/statuses", _Status)
    ]


def _from_an_app(each: _CheckRun) -> Check:
    return Check(
        kind=CHECK_RUN,
        id=each.id,
        name=each.name,
        outcome=_outcome(each.conclusion),
        producer=APP + (each.app.slug if each.app else "unknown"),
        title=each.output.title or "",
        app_id=each.app.id if each.app else None,
    )


def _from_a_workflow(check: Check, run: Run, job: Job | None, external_id: str | None) -> Check:
    if job and (job.steps or check.outcome is not Outcome.PASSED):
        check.producer, check.run = run.file, run
        check.attempt, check.steps = job.run_attempt, job.steps
    else:
        check.producer = POSTED + (external_id or "")
    return check


def _as_a_check(run: Run) -> Check:
    return Check(
        kind=WORKFLOW,
        id=run.id,
        name=run.file,
        outcome=_outcome(run.conclusion if run.has_ended else None),
        producer=run.file,
        run=run,
        attempt=run.run_attempt,
    )


def _standing(found: list[Check], runs: list[Run]) -> list[Check]:
    workflows = _newest(map(_as_a_check, runs))
    # A workflow that starts for both a push and its pull request often cancels one of the two.
    went_on = {x.name for x in workflows if x.outcome not in (Outcome.CANCELLED, Outcome.SKIPPED)}
    workflows = [
        x for x in workflows if x.outcome is not Outcome.CANCELLED or x.name not in went_on
    ]
    latest = {each.id for each in workflows}
    posted = {each.name: each.id for each in _newest(found) if each.producer.startswith(POSTED)}
    checks = [
        each
        for each in _newest(found)
        if not each.run
        or not (
            (each.outcome is Outcome.CANCELLED and each.run.id not in latest)
            # With no steps it may have been posted too, and then the later one replaces it.
            or (not each.steps and each.outcome.is_red and each.id < posted.get(each.name, 0))
        )
    ]
    explained = {each.run.id for each in checks if each.run and each.outcome.is_red}
    return checks + [
        each
        for each in workflows
        if each.outcome is Outcome.RUNNING or (each.outcome.is_red and each.id not in explained)
    ]


def _newest(checks: Iterable[Check]) -> list[Check]:
    """Of each producer's checks of one name. One that was skipped replaces none that ran."""

    def rank(check: Check) -> tuple[bool, int, int]:
        ran = check.outcome is not Outcome.SKIPPED
        return (ran, check.run.id, check.attempt) if check.run else (ran, check.id, 0)

    groups: dict[object, list[Check]] = {}
    for each in checks:
        groups.setdefault((each.name, each.producer, each.run and each.run.event), []).append(each)
    best = {key: max(map(rank, group)) for key, group in groups.items()}
    return [each for key, group in groups.items() for each in group if rank(each) == best[key]]
