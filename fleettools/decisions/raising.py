"""`fleet blocked raise`."""

from __future__ import annotations

import time
from contextlib import nullcontext

import click

from fleettools.act import own, speak, track
from fleettools.core import alerts, given
from fleettools.core.command import TakesText, command, dry_run
from fleettools.core.verdict import Answer, Refused, WrongUsage
from fleettools.decisions import settling
from fleettools.observe import caller, owner
from fleettools.observe.roster import Session
from fleettools.records import block as blocks
from fleettools.records import schedule
from fleettools.records import task as tasks
from fleettools.records.block import RESERVED, Block, Fact, Kind
from fleettools.records.task import Task, TaskState

MOST_BYTES = 10_000
MOST_OF_AN_OPTION = 2000
MOST_OPTIONS = 20
MOST_WAITING = 20


@command(
    example='fleet blocked raise "Which store?" --option SQLite --option Redis --recommend SQLite',
    name="raise",
    cls=TakesText,
)
@click.argument("question")
@click.option("--option", "options", multiple=True, metavar="TEXT", help="Give it once for each.")
@click.option("--recommend", required=True, metavar="TEXT", help="What you would do.")
@click.option("--irreversible", is_flag=True, help="It cannot be undone, so a person must answer.")
@click.option(
    "--out-of-plan", is_flag=True, help="It is outside the task, so a person must answer."
)
@click.option("--task", "slug", metavar="SLUG", help="By default, the caller's own.")
@dry_run
def raise_(
    question: str,
    options: tuple[str, ...],
    recommend: str,
    irreversible: bool,
    out_of_plan: bool,
    slug: str | None,
    dry_run: bool,
) -> Answer:
    """Ask a question, and park the task until it is answered. The answer wakes its session."""
    if len(options) > MOST_OPTIONS:
        raise WrongUsage(f"a block has {MOST_OPTIONS} options at most")
    session = caller.session()
    task = _task(slug, session)
    if session and not slug:
        speak.insist_it_can_be_woken(session)
    record = track.record_of(session) if session and not dry_run else None
    reasons = ["irreversible"] * irreversible + ["out of plan"] * out_of_plan
    block = Block(
        id=blocks.new_id(),
        task=task.slug if task else None,
        thread=record.thread if record else "",
        sid=record.sid if record else "",
        raised_by=caller.described(session),
        raised_at=time.time(),
        question=given.text(question, "the question", MOST_BYTES).strip(),
        options=[*{given.text(x, "an option", MOST_OF_AN_OPTION).strip(): 0 for x in options}],
        recommendation=given.text(recommend, "the recommendation", MOST_OF_AN_OPTION).strip(),
        reserved=f"it is {' and '.join(reasons)}" if reasons else None,
        holds_task=_parks(task, caller.described(session)),
    )
    if dry_run:
        return Answer("OK it would be raised", task=block.task)
    is_first = not blocks.any_was_raised()
    with tasks.locked(task.slug) if task else nullcontext():
        task, standing = _task(block.task, session), _keep(block)
        if task and standing.is_waiting:
            own.set_state(
                task, TaskState.AWAITING_HUMAN, block.raised_by, f"for the block {standing.id}"
            )
    if standing.id == block.id:
        settling.note(block, block.raised_by, f"is raised: {block.question}")
    if for_a_person := settling.is_for_a_person(standing):
        settling.ask_a_person(standing.id)
    notes = alerts.send() + (schedule.reload() if is_first else [])
    whom = "a person" if for_a_person else "the models, and then a person"
    waits = f"is raised, for {whom}. End your turn: the answer will wake you."
    said = f"OK {standing.id} {waits}" if standing.is_waiting else f"OK {standing}"
    return Answer(said, notes=notes, id=standing.id, task=standing.task, state=standing.state)


def _task(slug: str | None, session: Session | None) -> Task | None:
    if slug is None:
        if not session:
            raise Refused("this is not inside a session; give --task")
        owner.check_not_superseded(
            tasks.load(session.lineage.task or "") if session.lineage else None, session
        )
        task = tasks.of_session(session.lineage)
        return task if task and task.is_open else None
    if not ((task := tasks.load(slug)) and task.is_open):
        raise Refused(f"{slug} is no open task")
    owner.check_not_superseded(task, session)
    return task


def _parks(task: Task | None, raised_by: str) -> bool:
    """False for a task that a person has parked, which no answer is to set going."""
    if not task or task.state is TaskState.ACTIVE:
        return task is not None
    parkings = [x for x in tasks.entries(task.slug) if x.text.startswith(f"it is {task.state}")]
    return not parkings or parkings[-1].author == raised_by or "for the block" in parkings[-1].text


def _keep(block: Block) -> Block:
    """Returns the one that stands: a question that is raised twice is one block."""

    def asked(each: Block) -> object:
        return each.question.split(), each.options

    with blocks.locked():
        others = blocks.of(block.task, block.thread)
        standing = next((each for each in others if asked(each) == asked(block)), block)
        if standing is block and sum(each.is_waiting for each in others) >= MOST_WAITING:
            raise Refused(f"{block.label} has {MOST_WAITING} questions waiting already")
        if block.reserved:
            RESERVED.add(block.digest)
            if standing.answer and standing.answer.kind is not Kind.PERSON:
                why = f"raised again, for a person, as {block.id}"
                standing.withdrawn = Fact(why, Kind.SESSION, block.raised_by, block.raised_at)
                blocks.save(standing)
                settling.take_its_letter_back(standing)
                standing = block
        elif block.digest in RESERVED.all():
            block.reserved = "it was a person's when it was last raised"
        if standing.is_waiting:
            standing.reserved = standing.reserved or block.reserved
            blocks.save(standing)
    return standing
