"""`watcher-doctor`: a watcher cannot report its own death, so this asks the process table."""

from __future__ import annotations

import time

import click

from fleettools.act import wakes
from fleettools.core import alerts, clock, files, freeze, paths, process
from fleettools.core.command import command, dry_run
from fleettools.core.incidents import Finding
from fleettools.core.log import log, logged
from fleettools.core.verdict import Answer, CouldNotLook, Verdict
from fleettools.observe import roster, work
from fleettools.records import post, schedule, watcher
from fleettools.records.markers import STOOD_DOWN
from fleettools.records.task import Task

TOOL = "watcher-doctor"
CATALOG_SILENT_FOR = 20 * 60


@command(example="watcher-doctor --check")
@click.option("--check", is_flag=True, help="Repair nothing; exit 1 if something needs it.")
@dry_run
def watcher_doctor(check: bool, dry_run: bool) -> Answer:
    """Restart a dead or wedged watcher, and re-arm driven sessions that lost their wake."""
    if check or dry_run:
        trouble, dark, problems = _examine()
        return _answer(trouble, dark, problems, repaired=False, refuse=check)
    with logged(TOOL, "DOCTOR"), files.locked(paths.jobs(TOOL, "lock")):
        _watch_the_catalog()
        freeze.check()
        trouble, dark, problems = _examine()
        _repair(trouble, dark)
    answer = _answer(trouble, dark, problems, repaired=True, refuse=False)
    log(TOOL, f"DOCTOR {answer.text}")
    return answer


def _watch_the_catalog() -> None:
    """The job that watches every other cannot report its own death either."""
    loaded, now, findings = schedule.loaded(), time.time(), []
    if loaded and "systems" in loaded.jobs:
        run = schedule.latest_run("systems")
        last = max(run.at if run else 0, loaded.at, process.booted_at(), clock.awake_since(now))
        if now - last > CATALOG_SILENT_FOR:
            text = "The job that evaluates the systems has stopped; see fleet systems systems"
            findings.append(Finding("systems", alerts.line(text)))
    if alerts.report({"the catalog": findings}):
        alerts.send()


def _examine() -> tuple[str | None, list[Task], list[str]]:
    """What ails the watcher, the driven tasks with no wake, and what could not be seen."""
    fleet, stood_down = roster.read(), STOOD_DOWN.all()
    dark, problems = [], list(fleet.problems)
    for session in fleet.sessions:
        try:
            task = work.of(session.lineage, None).task
            if task and task.drive and task.thread not in stood_down:
                dark += [] if post.wake(task.thread, post.STANDING) else [task]
        except CouldNotLook as error:
            problems.append(f"at {session.name}: {error}")
    needed = dark or post.any_owed() or watcher.DAEMON.running()
    return watcher.trouble() if needed else None, dark, problems


def _repair(trouble: str | None, dark: list[Task]) -> None:
    failed = []
    try:
        if trouble:
            watcher.DAEMON.stop(patience=0)
            wakes.start_watcher()
    except CouldNotLook as error:
        failed = [Finding("watcher", alerts.line(f"No session can be woken: {error}"))]
        raise
    finally:
        if alerts.report({TOOL: failed}):
            alerts.send()
    for task in dark:
        wakes.leave(wakes.drive(task))


def _answer(
    trouble: str | None, dark: list[Task], problems: list[str], *, repaired: bool, refuse: bool
) -> Answer:
    running = watcher.DAEMON.running()
    parts = [
        f"{task.slug} had lost its wake, and is re-armed"
        if repaired
        else f"{task.slug} has lost its wake"
        for task in dark
    ]
    if trouble:
        was = trouble.replace("is ", "was ", 1)
        parts.insert(
            0, f"the watcher {was}, and is restarted" if repaired else f"the watcher {trouble}"
        )
    verdict = Verdict.REFUSED if parts and refuse else Verdict.OK
    well = f"the watcher runs, as process {running.pid}" if running else "no watcher is needed"
    answer = Answer.headed(
        "; ".join(parts + ["run watcher-doctor"] * bool(verdict)) or well,
        (),
        problems,
        verdict=verdict,
        watcher_pid=running and running.pid,
        trouble=trouble,
        dark=[task.slug for task in dark],
    )
    answer.notes += freeze.notes()
    return answer
