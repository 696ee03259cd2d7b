"""`fleet github gate-watch`: whether a workflow has really decided anything lately."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable
from enum import StrEnum
from itertools import takewhile
from typing import NamedTuple

import click

from fleettools.core import alerts, gh, paths, settings, store, words
from fleettools.core.command import command
from fleettools.core.incidents import Finding
from fleettools.core.log import log, logged
from fleettools.core.settings import Duration, Gate
from fleettools.core.verdict import Answer, CouldNotLook, Verdict, WrongUsage
from fleettools.observe.github import actions, pulls
from fleettools.observe.github.actions import Run

TOOL = "gate-watch"
MOST_LOGS = 200
"""For one gate in one look. The next look goes on from there."""
# A log begins each step with its script, and so holds the line even when that was never reached.
_SCRIPT = re.compile(r"##\[group\]Run .*?(##\[endgroup\]|\Z)", re.DOTALL)


class State(StrEnum):
    OK = "OK"
    FAIL = "FAIL"
    STALE = "STALE"
    GONE = "GONE"
    UNKNOWN = "UNKNOWN"


class Report(NamedTuple):
    repo: str
    workflow: str
    state: State
    reason: str

    def __str__(self) -> str:
        return words.one_line(f"{self.state} {self.workflow} of {self.repo}: {self.reason}")


class _Read(store.Record):
    decided: dict[str, bool] = {}
    """By run and attempt, so that no log is fetched twice."""


@command(example='fleet github gate-watch --workflow quality.yml --line "quality-gate: decided"')
@click.option("--workflow", help="Its file or its name. By default, each of github.gates.")
@click.option("--line", metavar="TEXT", help="What its log says when it has decided.")
@click.option("--repo", metavar="OWNER/REPO", help="By default, the current one.")
@click.option("--window", type=Duration, metavar="T", help="How lately; by default, 14d.")
def gate_watch(
    workflow: str | None, line: str | None, repo: str | None, window: Duration | None
) -> Answer:
    """Say whether a workflow has decided lately: exit 0 OK; 1 FAIL, STALE or GONE; 2 UNKNOWN.

    What it decided is not judged: a gate that turned a change away is working.
    """
    if workflow and line:
        gate = Gate(pulls.repo_named(repo), workflow, line)
        gate.window = window or gate.window
        return _answer([look(gate)])
    if workflow or line is not None or repo or window:
        raise WrongUsage("give both --workflow and --line, or no option")
    with logged(TOOL, "GATES"):
        reports = [look(gate) for gate in settings.load(settings.Github).gates]
    log(TOOL, f"GATES {'; '.join(map(str, reports)) or 'none'}")
    alerts.report({TOOL: [_finding(each) for each in reports if each.state is not State.OK]})
    notes = alerts.send()
    if not reports:
        raise CouldNotLook("no gate is named; give --workflow and --line, or set github.gates")
    answer = _answer(reports)
    answer.notes += notes
    return answer


def _finding(report: Report) -> Finding:
    after = 6 * 3600 if report.state is State.UNKNOWN else 0
    line = alerts.line(f"The gate is {report}; see fleet github gate-watch")
    return Finding(f"{report.repo} {report.workflow}", line, after=after)


def _answer(reports: list[Report]) -> Answer:
    states = {report.state for report in reports} - {State.OK}
    verdict = Verdict.REFUSED if states else Verdict.OK
    return Answer(
        "\n".join(map(str, sorted(reports, key=lambda report: report.state is State.OK))),
        verdict=Verdict.COULD_NOT_LOOK if State.UNKNOWN in states else verdict,
        gates=[report._asdict() for report in reports],
    )


def look(gate: Gate) -> Report:
    try:
        return Report(gate.repo, gate.workflow, *_judge(gate.repo, gate))
    except CouldNotLook as error:
        return Report(gate.repo, gate.workflow, State.UNKNOWN, str(error))


def _judge(repo: str, gate: Gate) -> tuple[State, str]:
    # A list that can be read tells a workflow that has gone from one that we may not see.
    named = [x for x in actions.workflows(repo) if gate.workflow in (x.file, x.path, x.name)]
    if not (active := [each for each in named if each.state == "active"]):
        return State.GONE, f"it is {named[0].state}" if named else "there is no such workflow"
    if len(active) > 1:
        raise CouldNotLook(f"{len(active)} workflows have that name; give its file")
    since = time.time() - gate.window.seconds
    # GitHub gives only 1,000 runs of a filtered list, so the window is kept here.
    lately = takewhile(
        lambda x: x.created_at.timestamp() >= since, actions.runs(repo, active[0].id)
    )
    key = words.digest(repo, active[0].id, gate.line)
    with store.editing(paths.jobs(TOOL, "read", f"{key}.json"), _Read, expendable=True) as read:
        logs = _Logs(repo, gate.line, read)
        try:
            return _of_its_runs(filter(lambda run: run.has_ended, lately), logs, gate.window)
        except CouldNotLook as error:  # what has been read is kept all the same
            return State.UNKNOWN, str(error)


class _Logs:
    def __init__(self, repo: str, line: str, read: _Read) -> None:
        self._repo, self._line, self._read, self._left = repo, line, read, MOST_LOGS
        read.decided = dict(sorted(read.decided.items())[-gh.MOST_PAGES * gh.PAGE :])

    def decided(self, run: Run) -> bool:
        if (key := f"{run.id:020}.{run.run_attempt}") not in self._read.decided:
            if self._left <= 0:
                raise CouldNotLook(
                    f"no decision in {MOST_LOGS} more logs; run it again for the rest"
                )
            ran = [job for job in actions.jobs(self._repo, run) if job.steps]
            self._left -= max(1, len(ran))
            printed = (_SCRIPT.sub("", actions.log(self._repo, job.id)) for job in ran)
            self._read.decided[key] = any(self._line in text for text in printed)
        return self._read.decided[key]


def _of_its_runs(runs: Iterable[Run], logs: _Logs, window: str) -> tuple[State, str]:
    silent = 0
    for run in runs:
        if run.conclusion in ("skipped", "cancelled", "action_required"):
            continue
        age = words.duration(time.time() - run.created_at.timestamp())
        if logs.decided(run):
            return State.OK, f"it decided {age} ago, in {run.html_url}"
        if run.conclusion in actions.FAILURES:
            return State.FAIL, f"it failed {age} ago without deciding, in {run.html_url}"
        silent += 1
    if silent:
        return State.GONE, f"it passed {words.count(silent, 'time')} in {window}, and never decided"
    return State.STALE, f"it has not run for {window}"
