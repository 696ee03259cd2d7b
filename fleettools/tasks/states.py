"""`fleet task done`, `abandon`, `park` and `reopen`."""

from __future__ import annotations

import time

from fleettools.core.command import Command, command, dry_run
from fleettools.core.verdict import Answer
from fleettools.observe import caller
from fleettools.records.task import TaskState
from fleettools.tasks import closing, parent, territory
from fleettools.tasks.access import Edit, editing, existing, slug_argument


def _setter(name: str, state: TaskState, more: str = "") -> Command:
    @command(example=f"fleet task {name} fix-login", name=name)
    @slug_argument
    @dry_run
    def record(slug: str, dry_run: bool) -> Answer:
        notes = []
        if state is TaskState.DONE and not dry_run:
            prove_for_a_session(slug)
        with editing(slug, dry_run=dry_run) as edit:
            if state in (TaskState.DONE, TaskState.ABANDONED):
                closing.insist_it_may_close(edit, state)
                closing.record(edit, state)
            elif edit.task.is_open:
                is_news = edit.task.state is not state is TaskState.AWAITING_HUMAN and not dry_run
                closing.set_state(edit, state)
                if is_news and edit.by_its_worker and edit.task.has_criterion:
                    notes = parent.tell(
                        edit.task, f"is parked by its worker; see fleet last {slug}"
                    )
            else:
                _open_again(edit, state)
        return Answer(edit.said(state), notes=notes, slug=slug, state=state)

    record.help = f"Record a task as {state}.{more}"
    return record


def prove_for_a_session(slug: str) -> None:
    if (task := existing(slug)).is_open and caller.session():
        closing.run_checks(task)


def _open_again(edit: Edit, state: TaskState) -> None:
    task = edit.task
    task.verified_at, task.started_at = None, time.time()  # so that its old DONE is no claim
    task.contract = task.contract and task.contract.again()
    with territory.claiming(task):
        edit.keep_it_at_work()
        closing.set_state(edit, state)


done = _setter(
    "done",
    TaskState.DONE,
    "\n\nFrom inside a session, its results must be published and its checks must pass.",
)
abandon = _setter("abandon", TaskState.ABANDONED, " That frees its paths.")
park = _setter("park", TaskState.AWAITING_HUMAN, " It is not driven or supervised meanwhile.")
reopen = _setter("reopen", TaskState.ACTIVE, " To give it more work too, see retask.")
