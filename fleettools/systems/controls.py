"""`fleet-controls`: checks that would otherwise run only when somebody remembers them."""

from __future__ import annotations

import glob
import importlib.util
import os
import time
from concurrent.futures import ThreadPoolExecutor
from enum import StrEnum

import click
import msgspec

from fleettools.act import admit, environment
from fleettools.core import alerts, files, freeze, paths, programs, scrub, settings, store, words
from fleettools.core.command import command, dry_run, progress
from fleettools.core.incidents import Finding
from fleettools.core.log import log, logged
from fleettools.core.verdict import Answer, CouldNotLook, Refused, Verdict
from fleettools.records import schedule

TOOL = "fleet-controls"
EVERY = 7 * 86400
SETTLE = 1800
"""Seconds after the first `fleet up` in which nothing is due yet."""
DRILLS = {"a turn": [], "a move": ["--switch"], "a wall": ["--walled"]}


class Outcome(StrEnum):
    PASSED = "passed"
    FLAKY = "flaky"
    FAILED = "failed"
    NOT_RUN = "not run"


class Control(msgspec.Struct):
    name: str
    command: list[str]
    outcome: Outcome = Outcome.NOT_RUN
    said: str = ""


class Run(store.Record):
    at: float
    claude: str
    controls: list[Control]

    def named(self, outcome: Outcome) -> list[str]:
        return [control.name for control in self.controls if control.outcome is outcome]


def last() -> Run | None:
    return store.load(paths.jobs(TOOL, "last.json"), Run)


@command(example="fleet-controls")
@click.option("--if-due", is_flag=True, help="Only after a week, or on another Claude Code.")
@dry_run
def fleet_controls(if_due: bool, dry_run: bool) -> Answer:
    """Run your check scripts, and our offline drills against the installed Claude Code.

    A failure is run once more, alone. It exits 1 if one fails twice. No quota is spent.
    """
    with logged(TOOL, "CONTROLS"), files.locked(paths.jobs(TOOL, "lock"), timeout=0):
        wanted, claude = settings.load(settings.Controls), environment.claude_version()
        if if_due and not _is_due(claude):
            log(TOOL, "CONTROLS are not due")
            return Answer("OK the controls are not due", controls=[])
        controls = _listed(wanted)
        if dry_run:
            return Answer(
                f"OK would run {words.some([each.name for each in controls], 50)}",
                controls=controls,
            )
        if if_due:
            freeze.check()
        if (room := admit.look()).danger:
            raise Refused(room.reason)
        _run_all([control for control in controls if not control.said], wanted.timeout.seconds)
        store.save(paths.jobs(TOOL, "last.json"), run := Run(time.time(), claude, controls))
    failed = run.named(Outcome.FAILED)
    verdict = Verdict.REFUSED if failed else Verdict.OK
    summary = f"{', '.join(f'{len(run.named(o))} {o}' for o in Outcome)} on Claude Code {claude}"
    log(TOOL, f"CONTROLS {summary}: {words.some(failed)}")
    lines = (
        alerts.line(f"The control {name} fails on Claude Code {claude}; run fleet-controls")
        for name in failed
    )
    alerts.report({TOOL: [Finding(name, line) for name, line in zip(failed, lines, strict=True)]})
    others = [
        f"  {c.outcome}: {c.name}: {c.said}" for c in controls if c.outcome is not Outcome.PASSED
    ]
    text = "\n".join([f"{verdict.heading} {summary}", *others])
    return Answer(text, verdict=verdict, notes=alerts.send(), claude=claude, controls=controls)


def _is_due(claude: str) -> bool:
    if before := last():
        return before.claude != claude or time.time() - before.at >= EVERY
    return not (loaded := schedule.loaded()) or time.time() - loaded.at >= SETTLE


def _listed(wanted: settings.Controls) -> list[Control]:
    drill = [programs.ours("fleet-e2e"), "--offline", "--installed"]
    found = [Control(f"drill of {name}", drill + more) for name, more in DRILLS.items()]
    if not importlib.util.find_spec("trustme"):
        for control in found[1:]:
            control.said = "it needs the rehearsal extra"
    for written in wanted.scripts:
        # One that matches nothing is run as it is, and so fails by name.
        pattern = os.path.join(paths.home(), os.path.expanduser(written))
        found += [
            Control(words.short_path(path), [path])
            for path in sorted(glob.glob(pattern)) or [pattern]
        ]
    return found


def _run_all(controls: list[Control], timeout: float) -> None:
    def passes(control: Control) -> bool:
        progress(f"Running {control.name}")
        try:
            programs.run(
                *control.command, timeout=timeout, env=environment.for_a_child(), whole_group=True
            )
        except CouldNotLook as error:
            control.said = words.one_line(scrub.redact(str(error)))[-300:]
            return False
        return True

    with ThreadPoolExecutor(2) as threads:
        firsts = list(threads.map(passes, controls))
    for control, at_first in zip(controls, firsts, strict=True):
        control.outcome = (
            Outcome.PASSED if at_first else Outcome.FLAKY if passes(control) else Outcome.FAILED
        )
