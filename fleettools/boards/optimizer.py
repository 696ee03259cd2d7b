"""`fleet board optimizer`."""

from __future__ import annotations

from typing import Any

import click

from fleettools.boards import status, waves
from fleettools.core import words
from fleettools.core.command import command
from fleettools.core.verdict import Answer, Refused
from fleettools.records.board import places, published

MOST_FOR_PAIRS = 500


@command(example="fleet board optimizer launch")
@click.argument("board")
@click.option("--pairs", is_flag=True, help="List every pair, and do not only count them.")
def optimizer(board: str, pairs: bool) -> Answer:
    """Propose waves of unfinished items that can be worked on at once.

    A pair is parallel only if both name paths, those are disjoint, and neither depends on the
    other. Otherwise it is conflicting, or unknown.
    """
    found = published.read(place := places.find(board)).draft.board
    derived = status.derive(found)
    left = [x for x in found.items.values() if derived.statuses[x.id] not in status.TERMINAL]
    if pairs and len(left) > MOST_FOR_PAIRS:
        raise Refused(
            f"--pairs is for {MOST_FOR_PAIRS} unfinished items, and there are {len(left)}"
        )
    plan = waves.plan(left)
    proposed, counts = plan.waves(), plan.counts()
    pathless = [each.id for each in plan.placed if not each.has_paths]
    lines = status.listing([f"wave {n}: {words.some(x, 20)}" for n, x in enumerate(proposed, 1)])
    lines += [f"alone, since their paths are not known: {words.some(pathless)}"] * bool(pathless)
    facts: dict[str, Any] = {"waves": proposed, "counts": counts, "without_paths": pathless}
    if pairs:
        facts["pairs"] = list(plan.pairs())
        lines += [f"{one} {other} {verdict}" for one, other, verdict in facts["pairs"]]
    summary = f"{words.count(len(left), 'item')} in {words.count(len(proposed), 'wave')}; pairs: "
    summary += ", ".join(f"{count:,} {verdict}" for verdict, count in counts.items())
    answer = Answer.headed(summary, lines, derived.problems, board=place.name, **facts)
    answer.notes += found.remarks()
    return answer
