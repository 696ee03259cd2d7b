"""`fleet decide`."""

from __future__ import annotations

import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import click

from fleettools.core import alerts, files, freeze, paths, scrub, settings, store, words
from fleettools.core.command import command, dry_run, progress
from fleettools.core.log import log
from fleettools.core.verdict import Answer, CouldNotLook, Refused, WrongUsage
from fleettools.decisions import canary, ladder, models, prompt, settling
from fleettools.decisions.ladder import Ruling, Stance, Vote
from fleettools.records import block as blocks
from fleettools.records.block import Block, Fact, Kind

TOOL = "decide"
MOST_SAID = 20_000


class Receipt(store.Record):
    block: str
    at: float
    snapshot: str
    rounds: list[list[Vote]]
    ruling: Ruling


@command(example="fleet decide 3fa9c1")
@click.argument("id_", metavar="[ID]", required=False)
@click.option(
    "--canary", "is_canary", is_flag=True, help="Call no model: say OK, DEGRADED or DOWN."
)
@dry_run
def decide(id_: str | None, is_canary: bool, dry_run: bool) -> Answer:
    """Put a block to two models at once: exit 0 ruled, 1 it is a person's, 2 neither was reached.

    It spends quota, and is off until decide.enabled is set. With -n it prints what they would see.
    """
    if (id_ is None) != is_canary:
        raise WrongUsage("give either an ID or --canary")
    rules = settings.load(settings.Decide)
    if id_ is None:
        return canary.look(rules, dry_run=dry_run)
    if not rules.enabled:
        raise Refused("this is off; a person turns it on with: fleet config decide.enabled true")
    freeze.check()
    block = blocks.existing(id_)
    with files.locked(paths.jobs(TOOL, "asking", block.id), timeout=3 * rules.timeout.seconds):
        settling.insist_it_can_be_answered(block := blocks.existing(id_), Kind.MODEL)
        if dry_run:
            return Answer(words.printable(shown := prompt.snapshot(block)), snapshot=shown)
        with blocks.editing(block.id) as current:
            current.tried_at = time.time()
        return _conclude(block, *_hear(block, rules))


def _hear(block: Block, rules: settings.Decide) -> tuple[Receipt, list[Vote]]:
    def ask(model: str, text: str) -> Vote:
        name = canary.shown(model)
        try:
            with files.scratch() as folder:
                said = models.named(model).ask(text, folder, rules.timeout.seconds)
            vote = ladder.vote_in(name, said[:MOST_SAID], len(prompt.choices(block)))
        except models.Declined as refusal:
            vote = Vote(name, Stance.DECLINED, str(refusal)[:MOST_SAID])
        except CouldNotLook as error:
            vote = Vote(name, Stance.UNREACHABLE, scrub.redact(str(error))[:MOST_SAID])
        if vote.stance is Stance.DECLINED:  # at once, so that no crash lets it be asked again
            settling.reserve(block.id, words.one_line(f"{name} declined: {vote.reason}")[:300])
        canary.note(model, vote)
        return vote

    def ask_both(*texts: str) -> list[Vote]:
        with ThreadPoolExecutor(2) as pool:
            return list(pool.map(ask, rules.models, texts))

    progress(f"Asking {' and '.join(map(canary.shown, rules.models))}")
    shown = prompt.snapshot(block)
    rounds = [votes := ask_both(shown, shown)]
    if ladder.rule(votes) is Ruling.DISAGREED:
        progress("They disagree, and reconsider")
        rounds.append(ask_both(*(prompt.reconsideration(shown, *x) for x in (votes, votes[::-1]))))
        votes = ladder.standing(*rounds)
    return Receipt(block.id, time.time(), shown, rounds, ladder.rule(votes)), votes


def _conclude(block: Block, receipt: Receipt, votes: list[Vote]) -> Answer:
    store.save(path := paths.jobs(TOOL, "receipts", f"{block.id}.{time.time_ns()}.json"), receipt)
    heard = [words.one_line(f"{vote.model} {vote.stance}: {vote.reason}")[:400] for vote in votes]
    log(TOOL, f"{block.id} {receipt.ruling}: {'; '.join(heard)}")
    facts: dict[str, Any] = {
        "id": block.id,
        "ruling": receipt.ruling,
        "receipt": path,
        "votes": votes,
    }
    if receipt.ruling in (Ruling.AGREED, Ruling.ALONE):
        chose = [vote for vote in votes if vote.option]
        text = prompt.choices(block)[(chose[0].option or 0) - 1]
        by = "the model" + "s" * (len(chose) - 1) + " " + " and ".join(vote.model for vote in chose)
        notes = settling.answer(block.id, Fact(text, Kind.MODEL, by, time.time(), path))
        lines = [f"OK {receipt.ruling} on {block.id}: {words.one_line(text)}", *heard]
        return Answer("\n  ".join(lines), notes=notes, answer=text, **facts)
    if receipt.ruling is Ruling.DISAGREED:
        settling.reserve(block.id, "the models disagreed, and again on reconsidering")
    settling.ask_a_person(block.id)
    failure = (
        CouldNotLook(f"neither model was reached for {block.id}, so a person is asked", **facts)
        if receipt.ruling is Ruling.UNREACHABLE
        else Refused(f"{block.id} is for a person: {receipt.ruling}", **facts)
    )
    failure.notes += heard + alerts.send()
    raise failure
