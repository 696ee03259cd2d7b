"""`fleet blocked list` and `show`."""

from __future__ import annotations

import time
from typing import Any

import click
import msgspec

from fleettools.core import table, words
from fleettools.core.command import command
from fleettools.core.verdict import Answer
from fleettools.records import block as blocks
from fleettools.records.block import Block


def _complete(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    return [block.id for block in blocks.load_all()[0] if block.id.startswith(typed)]


id_argument = click.argument("id_", metavar="ID", shell_complete=_complete)


def facts(block: Block) -> dict[str, Any]:
    return msgspec.structs.asdict(block) | {"state": block.state}


@command(example="fleet blocked list", name="list")
@click.option("--all", "everything", is_flag=True, help="With those that are applied or withdrawn.")
def list_(everything: bool) -> Answer:
    """Show the blocks that wait for an answer, or for that to be applied."""
    found, problems = blocks.load_all()
    closed, more = blocks.load_all(closed=True) if everything else ([], [])
    found = [block for block in found + closed if everything or not block.is_over]
    rows = [
        [x.id, x.state, words.duration(time.time() - x.raised_at), x.label, x.question[:100]]
        for x in found
    ]
    text = table.render(["ID", "STATE", "AGE", "TASK", "QUESTION"], rows) if rows else ""
    text = text or ("" if problems + more else "OK there is no block")
    return Answer.seen(text, problems + more, blocks=[*map(facts, found)])


@command(example="fleet blocked show 3fa9c1")
@id_argument
def show(id_: str) -> Answer:
    """Show a block: its question, and who answered, applied and verified it."""
    block = blocks.existing(id_)
    return Answer("\n".join(lines(block)), **facts(block))


def lines(block: Block) -> list[str]:
    found = [
        f"{block.state.upper()} {block.id} of {block.label}, from {words.moment(block.raised_at)}",
        *block.question.splitlines(),
        *(f"{number}. {option}" for number, option in enumerate(block.options, 1)),
        f"recommended: {block.recommendation}",
        *([f"only a person can answer: {block.reserved}"] if block.reserved else ()),
    ]
    for name in ("answer", "needs", "applied", "verified", "withdrawn"):
        if fact := getattr(block, name):
            source = f" ({fact.source})" if fact.source else ""
            found.append(f"{name}, by {fact.by}, {words.moment(fact.at)}: {fact.text}{source}")
    if block.applied and not block.verified:
        found.append("verified: against no named revision")
    if block.is_waiting:
        found.append(f"to answer: fleet blocked answer {block.id} TEXT")
    return [*map(words.one_line, found)]
