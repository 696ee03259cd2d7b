"""`fleet task accept` and `check`: what a task is judged by, and judging it."""

from __future__ import annotations

import os
import time
from contextlib import AbstractContextManager, suppress

import click
import msgspec

from fleettools.act import dispatch, environment
from fleettools.core import files, leash, paths, scrub, settings, words
from fleettools.core.command import TakesText, command, dry_run, progress
from fleettools.core.verdict import Answer, CouldNotLook, Failure, Refused
from fleettools.observe import address, artifacts, caller
from fleettools.records import result, terms
from fleettools.records.result import ATTESTED, FAIL, OBSERVED, PASS, UNKNOWN, Finding, Result
from fleettools.records.task import Task
from fleettools.records.terms import Check
from fleettools.tasks.access import editing, existing, slug_argument

MOST_SAID = 600


@command(example='fleet task accept fix-login "pytest tests/auth" file:report.md', cls=TakesText)
@slug_argument
@click.argument("written", metavar="[CHECK...]", nargs=-1)
@click.option("--remove", is_flag=True, help="Take these away. It is refused inside a session.")
@dry_run
def accept(slug: str, written: tuple[str, ...], remove: bool, dry_run: bool) -> Answer:
    """Add to the checks that a task must pass, and show them with its frozen goal.

    A check is a shell line that exits 0 for pass, 1 for fail and anything else for could not tell;
    or file:PATH, which must be written after the dispatch; or approved:PATH, whose first line must
    approve too; or "pr:OWNER/REPO#N merged"; or board:BOARD. Each is taken from the task's folder.
    """
    checks = [*map(dispatch.check_from, written)]
    with editing(slug, dry_run=dry_run or not checks) as edit:
        task, named = edit.task, [*map(str, checks)]
        if remove:
            caller.insist_on_no_session("taking a check away")
            if strangers := {*named} - {*map(str, task.checks)}:
                raise Refused(f"{slug} has no check {min(strangers)}")
            task.checks[:] = [check for check in task.checks if str(check) not in named]
        elif checks:
            edit.insist_it_is_open()
            own = edit.by_its_worker
            dispatch.freeze(task, [msgspec.structs.replace(each, own=own) for each in checks])
        if checks:
            edit.commit(f"it {'no longer needs' if remove else 'must pass'} {', '.join(named)}")
    goal, now = task.acceptance and task.acceptance.goal, [*map(str, task.checks)]
    lines = map(words.one_line, [*([f"goal: {goal}"] if goal else []), *now])
    summary = f"{slug} {'would have' if dry_run else 'has'} {words.count(len(now), 'check')}"
    return Answer.headed(summary, lines, slug=slug, goal=goal, checks=now)


@command(example="fleet task check fix-login")
@slug_argument
def check(slug: str) -> Answer:
    """Run a task's checks and store the result: exit 0 if all pass, 1 if not, 2 if one is unknown.

    A task with no checks does not pass.
    """
    if not (task := existing(slug)).checks:
        raise Refused(
            f"{slug} has no checks, and that is no pass; see fleet task accept", checks=[]
        )
    found = run(task)
    summary = f"{len(found.findings) - len(found.unmet)} of {len(found.findings)} checks pass"
    lines = (words.one_line(str(finding)) for finding in found.findings)
    return Answer.headed(summary, lines, verdict=found.verdict, slug=slug, checks=found.findings)


def _turn(slug: str, timeout: float) -> AbstractContextManager[None]:
    """Two runs of one task's checks would spoil each other's files."""
    return files.locked(paths.jobs("tasks", ".locks", f".{slug.lower()}.checks"), timeout)


def is_running(slug: str) -> bool:
    with suppress(files.Held), _turn(slug, timeout=0):
        return False
    return True


def run(task: Task) -> Result:
    limit = settings.load(settings.Tasks).check_timeout.seconds
    pid = None
    with suppress(Failure):
        pid = address.live(task.slug).process.pid
    env = environment.of_session(pid) | {"FLEET_TASK": task.slug}
    with _turn(task.slug, limit * len(task.checks)):
        found = Result(time.time(), [])
        for each in task.checks:
            progress(f"Checking {each}")
            is_command = each.line is not None
            try:
                if each.is_redacted:
                    raise CouldNotLook(
                        "fleet sync left a secret out of it; remove it, and add it again"
                    )
                outcome, detail = _ran(each, task, env, limit) if is_command else _read(each, task)
            except CouldNotLook as error:
                outcome, detail = UNKNOWN, str(error)
            found.findings.append(
                Finding(str(each), outcome, OBSERVED if is_command else ATTESTED, detail)
            )
        found.ended = time.time()
        result.save(task.slug, found)
    return found


def _ran(check: Check, task: Task, env: dict[str, str], limit: float) -> tuple[str, str]:
    if not os.path.isdir(task.cwd):
        raise CouldNotLook(f"its folder, {task.cwd}, has gone")
    with files.scratch() as folder, open(f"{folder}/said", "w+b") as output:
        code = leash.run(
            check.line or "", task.cwd, env | {"PATH": check.search_path}, limit, output=output
        )
        output.seek(max(0, output.seek(0, os.SEEK_END) - 8 * MOST_SAID))
        said = words.one_line(
            scrub.redact(output.read().decode(errors="replace"), scrub.secrets_in(env))
        )[-MOST_SAID:]
    if code == 0:
        return PASS, ""
    how = f"no answer within {words.duration(limit)}" if code is None else f"exit {code}"
    return FAIL if code == 1 else UNKNOWN, ": ".join(filter(None, [how, said]))


def _read(check: Check, task: Task) -> tuple[str, str]:
    path = os.path.join(task.cwd, check.target)
    try:
        found = artifacts.read(path, task.dispatched_at or time.time())
    except Refused as refusal:
        return FAIL, str(refusal)
    if check.kind == terms.APPROVED and not found.approved:
        return FAIL, "its first line does not approve"
    return (PASS, f"sha256 {found.sha256}") if os.path.getsize(path) else (FAIL, "it is empty")
