"""`fleet blocked answer`, `applied`, `needs` and `withdraw`: what is recorded of a block."""

from __future__ import annotations

import os
import re
import time
from contextlib import AbstractContextManager, nullcontext

import click

from fleettools.core import alerts, git, given, words
from fleettools.core.command import TakesText, command, dry_run
from fleettools.core.verdict import Answer, CouldNotLook, Refused, WrongUsage
from fleettools.decisions import settling
from fleettools.decisions.listing import id_argument
from fleettools.observe import caller, owner
from fleettools.records import block as blocks
from fleettools.records import task as tasks
from fleettools.records.block import Block, Fact, Kind

MOST_BYTES = 10_000


def _fact(text: str, what: str, source: str | None = None) -> Fact:
    text = given.text(text, what, MOST_BYTES).strip()
    if not caller.is_for_a_session():
        return Fact(text, Kind.PERSON, "a person", time.time(), source)
    by = caller.described(own) if (own := caller.session()) else "a command that a session left"
    return Fact(text, Kind.SESSION, by, time.time(), source)


def _editing(id_: str, dry_run: bool) -> AbstractContextManager[Block]:
    return nullcontext(blocks.existing(id_)) if dry_run else blocks.editing(id_)


def _insist_it_is_ours(block: Block) -> None:
    if (own := caller.session()) and owner.thread_of(own) != settling.raiser(block)[0]:
        raise Refused(
            f"{block.id} is for its own session, {settling.raiser(block)[1]}, or a person"
        )


def _insist_on_an_answer(block: Block) -> None:
    if block.withdrawn or not block.answer:
        raise Refused(f"{block.id} is {block.state}, so there is nothing to apply")


def _said(block: Block, dry_run: bool, more: str = "", notes: list[str] | None = None) -> Answer:
    text = f"OK {block.id} {'would be' if dry_run else 'is'} recorded as {block.state}{more}"
    return Answer(
        words.one_line(text), notes=notes or (), id=block.id, state=block.state, block=block
    )


def _spelt_out(text: str, options: list[str]) -> str:
    """An answer is final, so a number that could mean two things is refused."""
    if not (options and re.fullmatch("[0-9]{1,9}", text)) or text in options:
        return text
    values = [found[0] for option in options if (found := re.match("[0-9]+", option))]
    if not 1 <= int(text) <= len(options):
        if values:
            return text
        raise WrongUsage(f"there is no option {text}; there are {len(options)}")
    if text in values or len(values) == len(options):
        raise WrongUsage(f"{text} could be option {text} or a value; write the answer out")
    return options[int(text) - 1]


@command(example='fleet blocked answer 3fa9c1 "SQLite, and keep it under data/"', cls=TakesText)
@id_argument
@click.argument("text")
@dry_run
def answer(id_: str, text: str, dry_run: bool) -> Answer:
    """Answer a block, and wake its raiser. TEXT may be an option's number. The first answer stands.

    From inside a session it is recorded as that session's, and cannot settle what is a person's.
    """
    block = blocks.existing(id_)
    text = _spelt_out(text.strip(), block.options)
    settling.insist_it_can_be_answered(block, (fact := _fact(text, "the answer")).kind)
    notes = [] if dry_run else settling.answer(block.id, fact)
    block.answer = fact
    return _said(block, dry_run, f", by {fact.by}: {fact.text}", notes)


@command(
    example='fleet blocked applied 3fa9c1 --evidence "The tests pass on SQLite" --revision HEAD'
)
@id_argument
@click.option("--evidence", required=True, metavar="TEXT", help="What shows that it was done.")
@click.option("--revision", metavar="COMMIT", help="The commit at which you saw that it holds.")
@dry_run
def applied(id_: str, evidence: str, revision: str | None, dry_run: bool) -> Answer:
    """Record that an answer was applied. With --revision, now or later, it is verified too."""
    commit = None if revision is None else _commit(blocks.existing(id_), revision)
    fact = _fact(evidence, "the evidence", commit)
    with _editing(id_, dry_run) as block:
        _insist_on_an_answer(block)
        if not block.applied:  # anybody may verify it afterwards
            _insist_it_is_ours(block)
        block.applied, block.needs = block.applied or fact, None
        block.verified = fact if commit else block.verified
    against = block.verified.source if block.verified else "no named revision"
    if not dry_run:
        settling.take_its_letter_back(block)
        settling.note(block, fact.by, f"is applied, and verified against {against}: {fact.text}")
    return _said(
        block, dry_run, f", against {against}" if block.verified else ", and is not verified"
    )


def _commit(block: Block, revision: str) -> str:
    task = tasks.load(block.task or "")
    folders = [os.getcwd(), *([task.cwd] if task and os.path.isdir(task.cwd) else ())]
    if not (repositories := [*filter(None, map(git.top, folders))]):
        raise CouldNotLook(f"there is no git repository here in which to find {revision}")
    if not (found := next(filter(None, (git.commit(x, revision) for x in repositories)), None)):
        raise Refused(f"{revision} is no commit of {repositories[0]}")
    return found


@command(example='fleet blocked needs 3fa9c1 "write access to the staging database"', cls=TakesText)
@id_argument
@click.argument("capability")
@click.option("--met", is_flag=True, help="It has that now, so wake it to try again.")
@dry_run
def needs(id_: str, capability: str, met: bool, dry_run: bool) -> Answer:
    """Record that an answer cannot be applied for lack of something, and tell a person."""
    fact = _fact(capability, "the capability")
    with _editing(id_, dry_run) as block:
        _insist_on_an_answer(block)
        _insist_it_is_ours(block)
        if block.applied:
            raise Refused(f"{block.id} has been applied")
        block.needs = None if met else fact
    if dry_run:
        return _said(block, dry_run)
    if met:
        settling.note(block, fact.by, f"can now be applied, with: {fact.text}")
        news = f"{fact.by} says that you now have: {fact.text}"
        return _said(block, dry_run, notes=settling.tell_its_raiser(block.id, again=news))
    settling.note(block, fact.by, f"cannot be applied without: {fact.text}")
    remedy = f"once it has them, run: fleet blocked needs {block.id} TEXT --met"
    text = f"{block.label} lacks the means to apply an answer; {remedy}"
    alerts.notify(alerts.line(text, fact.text))
    return _said(block, dry_run, notes=alerts.send())


@command(example="fleet blocked withdraw 3fa9c1")
@id_argument
@dry_run
def withdraw(id_: str, dry_run: bool) -> Answer:
    """Take a question back. Once it has an answer, only a person can."""
    fact = _fact("withdrawn", "")
    with _editing(id_, dry_run) as block:
        _insist_it_is_ours(block)
        if block.applied or (block.answer and fact.kind is not Kind.PERSON):
            raise Refused(f"{block.id} is {block.state}; see fleet blocked show {block.id}")
        block.withdrawn = block.withdrawn or fact
    notes = []
    if not dry_run and block.withdrawn is fact:
        settling.take_its_letter_back(block)
        settling.note(block, fact.by, "is withdrawn")
        settling.let_its_task_go(block)
        if not caller.session():  # it is waiting for a wake, or about to apply the answer
            notes = settling.tell_of_withdrawal(block)
    return _said(block, dry_run, notes=notes)
