"""`fleet blocked outstanding` and `sweep`."""

from __future__ import annotations

import os
import time

import msgspec

from fleettools.core import alerts, clock, freeze, paths, settings, store, words
from fleettools.core.command import command, dry_run
from fleettools.core.incidents import Finding
from fleettools.core.log import log, logged
from fleettools.core.verdict import Answer, CouldNotLook
from fleettools.decisions import settling
from fleettools.observe.reach import Reach
from fleettools.records import block as blocks
from fleettools.records import post
from fleettools.records import task as tasks
from fleettools.records.block import TOOL, Block


class Counts(msgspec.Struct, omit_defaults=True):
    """One that could not be taken is left out."""

    total: int | None = None
    unanswered: int | None = None
    unapplied: int | None = None
    needs: int | None = None
    gone: int | None = None
    oldest_seconds: int | None = None

    def __str__(self) -> str:
        if self.total is None:
            return "the blocks cannot be counted"
        parts = {
            "unanswered": self.unanswered,
            "answered and not applied": self.unapplied,
            "waiting on a capability": self.needs,
            "whose session has gone": self.gone,
        }
        some = ", ".join(f"{count} {what}" for what, count in parts.items() if count)
        oldest = f": {some}; the oldest for {words.duration(self.oldest_seconds or 0)}"
        return f"{self.total} outstanding{oldest * bool(self.total)}"


class _Snapshot(store.Record):
    at: float
    counts: Counts


class Backlog:
    def __init__(self) -> None:
        self.every, self.problems = blocks.load_all()
        self.left = [block for block in self.every if not block.is_over]
        self.counts, self.gone = Counts(), dict[str, bool]()
        is_whole, reach = not self.problems, Reach()
        for block in self.left:
            try:
                self.gone[block.id] = reach.has_gone(settling.raiser(block)[0])
            except CouldNotLook as error:
                self.problems.append(str(error))
        if is_whole:
            waiting = sum(block.is_waiting for block in self.left)
            self.counts = Counts(
                total=len(self.left),
                unanswered=waiting,
                unapplied=len(self.left) - waiting,
                needs=sum(block.needs is not None for block in self.left),
                gone=None if self.problems else sum(self.gone.values()),
                oldest_seconds=int(time.time() - self.left[0].raised_at) if self.left else None,
            )

    def answer(self, lines: list[str]) -> Answer:
        counts = msgspec.to_builtins(self.counts)
        return Answer.headed(str(self.counts), map(words.one_line, lines), self.problems, **counts)


@command(example="fleet blocked outstanding")
def outstanding() -> Answer:
    """Count the blocks that are not applied, whether or not their session lives."""
    backlog = Backlog()
    return backlog.answer(
        [
            f"{block.id} of {block.label}: {block.state}"
            + (f" without {block.needs.text}" if block.needs else "")
            + ", and its session has gone" * backlog.gone.get(block.id, False)
            for block in backlog.left
        ]
    )


@command(example="fleet blocked sweep -n")
@dry_run
def sweep(dry_run: bool) -> Answer:
    """Chase each answer until it is applied, as a job does every 2 minutes."""
    with logged(TOOL, "SWEEP"):
        backlog, rules = Backlog(), settings.load(settings.Blocks)
        findings, lines = [], []
        for block in backlog.every:
            try:
                step = _chase(block, backlog.gone.get(block.id), rules, dry_run=dry_run)
            except CouldNotLook as error:
                backlog.problems.append(str(error))
                step = None
            lines += [f"{block.id} of {block.label}: {step}"] if step else []
            if step in (GONE, IGNORED):
                text = f"The answer to {block.label} lies unapplied, as {step}"
                line = alerts.line(f"{text}; see fleet blocked show {block.id}")
                findings.append(Finding(block.id, line))
            elif block.id not in backlog.gone and not block.is_over:
                findings.append(Finding(block.id, None))
        answer = backlog.answer(lines)
        if not dry_run:
            store.save(paths.jobs(TOOL, "snapshot.json"), _Snapshot(time.time(), backlog.counts))
            log(TOOL, f"SWEEP {answer.verdict.heading} {backlog.counts}")
            blind = "A block cannot be read; see fleet blocked outstanding"
            findings += [
                Finding("", alerts.line(blind, x), after=600) for x in backlog.problems[:1]
            ]
            alerts.report({TOOL: findings})
            answer.notes += alerts.send()
            blocks.prune()
    return answer


_REMINDER = "This has not been recorded as applied."
GONE, IGNORED = "its session has gone", "its session does not apply it"
ASK, TELL, REMIND = "a person is asked", "its session is told", "its session is reminded"


def _chase(
    block: Block, is_gone: bool | None, rules: settings.Blocks, *, dry_run: bool
) -> str | None:
    step = _step(block, is_gone, rules)
    if dry_run:
        return step
    if step == ASK:
        settling.ask_a_person(block.id)
    if not block.is_waiting:
        if is_gone is False:
            settling.tell_its_raiser(block.id, again=_REMINDER * (step == REMIND))
        settling.let_its_task_go(block)
    return step


def _step(block: Block, is_gone: bool | None, rules: settings.Blocks) -> str | None:
    if block.is_waiting:
        return ASK if settling.is_for_a_person(block) and not block.person_told else None
    if block.is_over or block.needs or is_gone is None:  # no wake mends a missing capability
        return None
    if is_gone:
        return GONE
    if block.told_thread != settling.raiser(block)[0]:
        return TELL
    if clock.within(rules.remind_after.seconds * 2**block.reminders, block.told_at):
        return None
    task = tasks.load(block.task or "")
    if block.reminders >= rules.reminders or (task and not task.is_open):
        return IGNORED
    is_unread = os.path.exists(f"{post.folder(post.Letter)}/{block.sending}")
    return None if is_unread or freeze.notice() else REMIND
