"""Whether a default branch is red. A workflow is red until what failed in it has passed."""

from __future__ import annotations

import os
import re
import time
from itertools import islice, takewhile
from typing import NamedTuple

import msgspec

from fleettools.core import gh, settings
from fleettools.core.verdict import CouldNotLook
from fleettools.github.red_main.record import Incident, Red
from fleettools.observe.github import actions, pulls
from fleettools.observe.github.actions import Run


class Colour(NamedTuple):
    branch: str
    sha: str
    reds: list[Red]
    is_being_tried: bool = False
    """A later run of a red workflow is under way."""

    def applied_to(self, before: Incident | None) -> Incident | None:
        if not self.reds:
            return None
        if before:
            return msgspec.structs.replace(before, reds=self.reds)
        first = min(self.reds, key=lambda red: red.run)
        return Incident(branch=self.branch, sha=first.sha, opened_at=time.time(), reds=self.reds)


def read(repo: str, before: Incident | None) -> Colour:
    branch = pulls.repository(repo).default_branch
    ignored = {os.path.basename(x) for x in settings.load(settings.Github).ignored_workflows}

    def recent(workflow: int | None = None) -> dict[int, list[Run]]:
        found: dict[int, list[Run]] = {}
        page = islice(actions.runs(repo, workflow, branch=branch, event="push"), gh.PAGE)
        for run in sorted(page, key=lambda run: -run.id):
            if run.file not in ignored:
                found.setdefault(run.workflow_id, []).append(run)
        return found

    runs, earlier = recent(), before.reds if before and before.branch == branch else []
    known = {red.workflow: red for red in earlier if red.file not in ignored}
    for workflow in known.keys() - runs.keys():
        runs |= recent(workflow)
    with gh.pool() as pool:
        found = pool.map(
            lambda x: _red(repo, runs.get(x, []), known.get(x)), runs.keys() | known.keys()
        )
    if reds := sorted(filter(None, found), key=lambda red: -red.run):
        # One that has been removed or turned off can never be green again.
        active = {each.id for each in actions.workflows(repo) if each.state == "active"}
        reds = [red for red in reds if red.workflow in active]
    if reds:
        later = (run for red in reds for run in runs.get(red.workflow, ()) if run.id >= red.run)
        return Colour(branch, reds[0].sha, reds, not all(run.has_ended for run in later))
    if not (passed := [x for some in runs.values() for x in some if x.conclusion == "success"]):
        raise CouldNotLook(f"no push run on {branch} of {repo} has passed or failed")
    return Colour(branch, max(passed, key=lambda run: run.id).head_sha, [])


def _red(repo: str, runs: list[Run], known: Red | None) -> Red | None:
    """Of one workflow, whose runs are given with the newest first."""
    passed, first = [], known.run if known else 0
    for run in takewhile(lambda run: run.id >= first, runs):
        if run.conclusion == "success":
            passed.append(run)
        elif run.conclusion in actions.FAILURES or run.run_attempt > 1:  # it may be running again
            failed = _jobs(repo, run, *actions.FAILURES)
            if failed or run.conclusion in actions.FAILURES:
                known = Red(run.workflow_id, run.file, run.id, run.head_sha, run.html_url, failed)
                break
    # A run passes when its path filter skips the job that had failed.
    if not known or any(not {*known.jobs} & {*_jobs(repo, run, "skipped")} for run in passed):
        return None
    return known


def _jobs(repo: str, run: Run, *conclusions: str) -> list[str]:
    """Those whose latest say was one of these. A matrix that is skipped has no part in brackets."""
    said = (job for job in actions.jobs(repo, run) if job.conclusion not in (None, "cancelled"))
    last = {job.name: job.conclusion for job in sorted(said, key=lambda job: job.run_attempt)}
    return sorted({re.split(r" [(/]", name)[0] for name in last if last[name] in conclusions})
