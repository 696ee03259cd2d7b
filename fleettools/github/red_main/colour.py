"""Whether a default branch is red. Each workflow is red until a later run of that one is green."""

from __future__ import annotations

import time
from collections.abc import Iterable
from itertools import islice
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

    def applied_to(self, before: Incident | None) -> Incident | None:
        if not self.reds:
            return None
        if before:
            return msgspec.structs.replace(before, reds=self.reds)
        first = min(self.reds, key=lambda red: red.run)
        return Incident(branch=self.branch, sha=first.sha, opened_at=time.time(), reds=self.reds)


def read(repo: str, before: Incident | None) -> Colour:
    branch = pulls.repository(repo).default_branch
    ignored = settings.load(settings.Github).ignored_workflows

    def recent(workflow: int | None = None) -> list[Run]:
        found = islice(actions.runs(repo, workflow, branch=branch, event="push"), gh.PAGE)
        return [run for run in found if run.file not in ignored]

    latest, earlier = _deciding(recent()), before.reds if before and before.branch == branch else []
    reds = {red.workflow: red for red in earlier if red.file not in ignored}
    if reds or any(run.conclusion != "success" for run in latest.values()):
        # One that has been removed or turned off can never be green again.
        active = {each.id for each in actions.workflows(repo) if each.state == "active"}
        for workflow in (reds.keys() & active) - latest.keys():
            latest |= _deciding(recent(workflow))
        latest = {workflow: run for workflow, run in latest.items() if workflow in active}
        reds = {workflow: red for workflow, red in reds.items() if workflow in active}
    for workflow, run in latest.items():
        # While a red run is being run again it has no conclusion, and an older green one shows.
        if workflow not in reds or run.id >= reds[workflow].run:
            reds.pop(workflow, None)
            if run.conclusion != "success":
                reds[workflow] = Red(workflow, run.file, run.id, run.head_sha, run.html_url)
    if reds:
        ordered = sorted(reds.values(), key=lambda red: -red.run)
        return Colour(branch, ordered[0].sha, ordered)
    if not latest:
        raise CouldNotLook(f"no push run on {branch} of {repo} has passed or failed")
    return Colour(branch, max(latest.values(), key=lambda run: run.id).head_sha, [])


def _deciding(runs: Iterable[Run]) -> dict[int, Run]:
    return {
        run.workflow_id: run
        for run in sorted(runs, key=lambda run: run.id)
        if run.has_ended and run.conclusion in ("success", *actions.FAILURES)
    }
