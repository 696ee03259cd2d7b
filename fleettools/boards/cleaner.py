"""`fleet board cleaner`."""

from __future__ import annotations

import time

import click

from fleettools.boards import status
from fleettools.core import words
from fleettools.core.command import command, dry_run
from fleettools.core.verdict import Answer
from fleettools.records import lease
from fleettools.records.board import places, published
from fleettools.records.board.draft import Draft
from fleettools.records.board.model import RETIRED, STATUS


@command(example="fleet board cleaner launch --mode plan")
@click.argument("board")
@click.option(
    "--mode", required=True, type=click.Choice(["plan", "apply"]), help="There is no default."
)
@dry_run
def cleaner(board: str, mode: str, dry_run: bool) -> Answer:
    """Retire the items that are done or cancelled: date them, move them last, and unfence them."""
    place, problems = places.find(board), list[str]()

    def retire(draft: Draft) -> dict[str, str]:
        derived, items = status.derive(draft.board), draft.board.items
        problems[:] = derived.problems
        due = [x for x in derived.having(*status.TERMINAL) if not items[x].fields.get(RETIRED)]
        for item in due if applies else ():
            draft.set(item, STATUS, derived.statuses[item].value)
            draft.set(item, RETIRED, time.strftime("%Y-%m-%d"))
            draft.move_to_the_end(item)
        return {item: derived.statuses[item] for item in due}

    if applies := mode == "apply" and not dry_run:
        retired = published.write(place, retire, "retire what is finished")[0]
        if retired and places.owns_its_name(place):
            with lease.store_for(f"boards/{place.name}").edit() as book:
                book.leases = {item: x for item, x in book.leases.items() if item not in retired}
    else:
        retired = retire(published.read(place).draft)
    count = words.count(len(retired), "item")
    return Answer.headed(
        f"{'retired' if applies else 'would retire'} {count} of {place.name}",
        status.listing([f"{item} {state}" for item, state in retired.items()]),
        problems,
        board=place.name,
        applied=applies,
        items=retired,
    )
