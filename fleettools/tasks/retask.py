"""`fleet task retask`: the way back from a closed task, and so what makes closing safe."""

from __future__ import annotations

import sys
import time

import click

from fleettools.act import dispatch, resume, speak
from fleettools.core import given
from fleettools.core.command import TakesText, command, dry_run, progress
from fleettools.core.verdict import Answer, CouldNotLook, Refused
from fleettools.observe import address
from fleettools.records import task as tasks
from fleettools.records import terms
from fleettools.records.task import TaskState
from fleettools.records.terms import Phase
from fleettools.tasks import territory
from fleettools.tasks.access import editing, slug_argument

MOST_BYTES = 50_000


@command(example='fleet task retask fix-login "It still loops on Safari"', cls=TakesText)
@slug_argument
@click.argument("text", metavar="TEXT|-")
@click.option("--accept", multiple=True, metavar="CHECK", help="One more that it must pass.")
@dry_run
def retask(slug: str, text: str, accept: tuple[str, ...], dry_run: bool) -> Answer:
    """Give a closed or published task more work, as a new attempt.

    Its session is resumed if it has left. The task changes only once that has taken the message.
    """
    text = given.text(sys.stdin.buffer if text == "-" else text, "the work", MOST_BYTES)
    checks = [*map(dispatch.check_from, accept)]
    with editing(slug, dry_run=dry_run) as edit:
        task = edit.task
        if task.state is TaskState.ACTIVE and not (task.contract and task.contract.published):
            raise Refused(f"{slug} is still at work; see msg --queue")
        if not task.thread:
            raise Refused(f"{slug} has had no session; see start-operator")
        task.state, task.verified_at = TaskState.ACTIVE, None
        task.contract = task.contract and task.contract.again()
        dispatch.freeze(task, checks)
        with territory.claiming(task):
            session = address.conversation(slug).live
            plan = None if session else resume.plan(slug)
            if dry_run:
                return Answer(edit.said("retasked"), slug=slug)
            if plan:
                progress(f"Resuming {slug}")
                resume.resume(plan)
            session, task.started_at = session or address.live(slug), time.time()
            heading = f"The task {slug} is open again. End with DONE once this is finished too."
            sent = speak.send(
                session, f"{heading}\n{text}{dispatch.obligations(task)}", edit.author
            )
            if task.contract:
                task.contract.reach(Phase.DISPATCHED, task.started_at)
                terms.renew(slug)
            edit.commit(f"it is retasked, by message {sent.id}: {text}")
        if tasks.load(slug) != task:
            raise CouldNotLook(f"it took the work, but {tasks.path(slug)} does not read back")
    return Answer(edit.said("retasked"), notes=sent.notes, slug=slug, sid=session.sid, id=sent.id)
