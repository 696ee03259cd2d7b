"""What follows from a block's state: its task, its raiser's letter, and the person's alert.

Each step can be repeated, so the sweep finishes whatever a crash has cut short.
"""

from __future__ import annotations

import time
from contextlib import suppress

from fleettools.act import own, wakes
from fleettools.core import alerts, clock, settings
from fleettools.core.log import log
from fleettools.core.verdict import CouldNotLook, Refused
from fleettools.observe.reach import Reach
from fleettools.records import block as blocks
from fleettools.records import post, terms
from fleettools.records import task as tasks
from fleettools.records.block import RESERVED, TOOL, Block, Fact, Kind
from fleettools.records.post import Letter
from fleettools.records.task import TaskState

MODELS_GET = 1200
"""Seconds after which a person is asked, if the models have not ruled."""


def raiser(block: Block) -> tuple[str, str]:
    """Its thread and UUID. Both are empty for a task that has had no session."""
    task = tasks.load(block.task or "")
    return (task.thread, task.sid) if task else (block.thread, block.sid)


def insist_it_can_be_answered(block: Block, kind: Kind) -> None:
    if first := block.answer:
        said = f"{block.id} was answered by {first.by}, and that stands: {first.text}"
        raise Refused(said, id=block.id, answer=first)
    if block.withdrawn:
        raise Refused(f"{block.id} was withdrawn by {block.withdrawn.by}", id=block.id)
    if block.reserved and kind is not Kind.PERSON:
        raise Refused(f"only a person can answer {block.id}: {block.reserved}", id=block.id)


def answer(id_: str, fact: Fact) -> list[str]:
    """Returns what will delay its raiser's hearing of it."""
    with blocks.editing(id_) as block:
        insist_it_can_be_answered(block, fact.kind)
        block.answer = fact
    notes = tell_its_raiser(block.id)
    note(block, fact.by, f"is answered ({fact.kind}): {fact.text}")
    let_its_task_go(block)
    with suppress(CouldNotLook):
        if Reach().has_gone(raiser(block)[0]):
            notes.append(f"It waits: {block.label} has no session; see session-resume")
    return notes


def reserve(id_: str, why: str) -> None:
    with blocks.editing(id_) as block:
        RESERVED.add(block.digest)
        block.reserved = block.reserved or why


def note(block: Block, author: str, text: str) -> None:
    log(TOOL, f"{block.id} of {block.label}, {author}: {text}")
    if block.task:
        with tasks.locked(block.task):
            if task := tasks.load(block.task):
                tasks.register(task.slug, author, task.epoch, f"the block {block.id} {text}")


def tell_its_raiser(id_: str, *, again: str = "") -> list[str]:
    """Once for each session that comes to own it, and once more under the words of `again`."""
    with blocks.locked():
        block = blocks.existing(id_)
        notes, (thread, sid) = wakes.release(block.sending), raiser(block)
        if (
            block.is_over
            or not (block.answer and thread)
            or (block.told_thread == thread and not again)
        ):
            return notes
        text = f"{again}\n{block}".lstrip()
        key = f"block-{time.time_ns()}"
        letter = Letter(
            thread=thread, key=key, sid=sid, text=text, sender="fleet blocked", wake=True
        )
        block.reminders = block.reminders + 1 if again else 0
        block.sending, block.told_thread, block.told_at = post.stage(letter), thread, time.time()
        blocks.save(block)
        return wakes.release(block.sending)


def take_its_letter_back(block: Block) -> None:
    if block.sending:
        post.discard(f"{post.folder(Letter)}/{block.sending}")


def tell_of_withdrawal(block: Block) -> list[str]:
    thread, sid = raiser(block)
    if Reach().has_gone(thread):
        return []
    so = "DO NOT APPLY its answer" if block.answer else "it will get no answer"
    text = f"The block {block.id} was withdrawn, so {so}. It asked: {block.question}"
    return wakes.leave(Letter(thread=thread, sid=sid, text=text, sender="fleet blocked", wake=True))


def let_its_task_go(block: Block) -> None:
    """Unless another of its questions is waiting."""
    if not (block.holds_task and block.task):
        return
    with tasks.locked(block.task):
        task = tasks.load(block.task)
        is_free = not any(each.is_waiting for each in blocks.of(block.task, ""))
        if task and is_free and task.state is TaskState.AWAITING_HUMAN:
            if task.contract and task.contract.phase.under_way:
                terms.renew(task.slug)
            own.set_state(task, TaskState.ACTIVE, "fleet blocked", f"after the block {block.id}")
        with blocks.editing(block.id) as current:
            current.holds_task = False


def is_for_a_person(block: Block) -> bool:
    with_the_models = not block.reserved and settings.load(settings.Decide).enabled
    return block.is_waiting and not (with_the_models and clock.within(MODELS_GET, block.raised_at))


def ask_a_person(id_: str) -> None:
    """Once. Then `alerts.send`."""
    with blocks.editing(id_) as block:
        if block.is_waiting and not block.person_told:
            how = (
                f"see fleet blocked show {block.id}, and run: fleet blocked answer {block.id} TEXT"
            )
            alerts.notify(
                alerts.line(f"{block.label} has a question for you; {how}", block.question)
            )
            block.person_told = True
