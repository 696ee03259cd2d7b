"""`fleet task list`, `pending` and `status`. They write nothing."""

from __future__ import annotations

import time
from typing import Any

import click
import msgspec

from fleettools.core import table, words
from fleettools.core.command import command, wants_json
from fleettools.core.verdict import Answer, CouldNotLook
from fleettools.observe import address, caller, owner
from fleettools.records import result, terms
from fleettools.records import task as tasks
from fleettools.records.task import Task, TaskState
from fleettools.records.terms import Phase
from fleettools.tasks import phases, watches
from fleettools.tasks.access import existing, slug_argument
from fleettools.tasks.phases import Row


@command(example="fleet task list --all", name="list")
@click.option("--all", "all_", is_flag=True, help="The closed ones too.")
def list_(all_: bool) -> Answer:
    """List the open tasks, and how far each has come."""
    found, problems = tasks.load_all()
    return _listed(
        _rows([t for t in found if all_ or t.is_open], problems), problems, "no task is open"
    )


@command(example="fleet task pending")
@click.option(
    "--reply-to", metavar="UUID", help="Whose; by default yours, or in a shell everyone's."
)
def pending(reply_to: str | None) -> Answer:
    """List the tasks that wait for their parent: published, verified, landed, parked or lost."""
    own, thread = caller.session(), None
    if reply_to is None:
        thread = owner.thread_of(own) if own else None
    elif record := address.conversation(reply_to).record:
        thread = record.thread

    def is_for_them(task: Task) -> bool:
        if not task.contract or not (task.is_open or task.verified_at):
            return False
        everyones = reply_to is None and not own
        return everyones or bool(task.contract.parent and task.contract.parent.thread == thread)

    found, problems = tasks.load_all()
    waiting = (Phase.PUBLISHED, Phase.VERIFIED, Phase.LOST)
    rows = [
        row
        for row in _rows([*filter(is_for_them, found)], problems)
        if row.landed or row.phase in waiting or row.state == TaskState.AWAITING_HUMAN
    ]
    return _listed(rows, problems, "nothing is pending")


def _rows(found: list[Task], problems: list[str]) -> list[Row]:
    leased, noted = terms.leases(), {}
    try:
        noted = {row.slug: row.note for row in watches.latest().tasks}
    except CouldNotLook as error:
        problems.append(str(error))
    rows = [phases.row(task, leased) for task in found]
    for row in rows:
        row.note = noted.get(row.slug, "")
    return rows


def _listed(rows: list[Row], problems: list[str], none: str) -> Answer:
    cells = [] if wants_json() else [(r.slug, r.state, r.standing, r.note) for r in rows]
    text = table.render(("TASK", "STATE", "PHASE", "SUPERVISOR"), cells) if cells else ""
    return Answer.seen(text or ("" if problems else f"OK {none}"), problems, tasks=rows)


@command(example="fleet task status fix-login")
@slug_argument
def status(slug: str) -> Answer:
    """Show a task: its goal, its phases, its paths and results, and how its checks last went."""
    task, now, problems = existing(slug), time.time(), list[str]()
    (row,), stored, contract = _rows([task], problems), result.of(task), task.contract
    goal = task.acceptance.goal if task.acceptance else task.goal
    lease_until = terms.leases().get(slug) if row.phase and row.phase.under_way else None
    lines = [f"goal: {goal[:300]}"] if goal else []
    lines.append(f"session: {task.sid or 'none yet'}, in {words.short_path(task.cwd)}")
    lines += [f"{phase} {words.duration(now - at)} ago" for phase, at in row.reached.items()]
    lines += [f"its lease has {words.duration(lease_until - now)} left"] if lease_until else []
    facts: dict[str, Any] = {"goal": goal, "lease_until": lease_until, "contract": contract}
    if contract:
        hashes = {artifact.path: artifact.sha256 for artifact in contract.published}
        lines += [f"owns {path}" for path in contract.owned]
        lines += [
            f"result {path} {hashes.get(path, 'is not published')}" for path in contract.results
        ]
    lines += [*map(str, stored.findings)] if stored else [f"not run: {x}" for x in task.checks]
    lines += [f"supervisor: {row.note}"] if row.note else []
    facts |= {"checks": [*map(str, task.checks)], "result": stored} | msgspec.structs.asdict(row)
    attempt = f"attempt {row.attempt}" * (row.attempt > 1)
    summary = ", ".join(filter(None, [f"{slug} is {task.state}", row.standing, attempt]))
    return Answer.headed(summary, map(words.one_line, lines), problems, **facts)
