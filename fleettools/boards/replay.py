"""`fleet board replay-authored`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import click

from fleettools.core import files, words
from fleettools.core.command import command, dry_run
from fleettools.core.verdict import Answer, CouldNotLook
from fleettools.records.board import model, places, published
from fleettools.records.board.draft import Draft
from fleettools.records.board.model import DERIVED, Board, Fields

REPLAYED, HELD, NOT_REPLAYED = "replayed", "held", "derived"


class Difference(NamedTuple):
    kind: str
    item: str | None
    """None for a field of the board itself."""
    field: str
    archived: object


@command(example="fleet board replay-authored launch launch.old.toml")
@click.argument("board")
@click.argument("archive")
@click.option("--apply", is_flag=True, help="Write the fields that are listed as REPLAYED.")
@dry_run
def replay_authored(board: str, archive: str, apply: bool, dry_run: bool) -> Answer:
    """Restore from an old copy the authored fields that the board no longer has.

    A field that it has is HELD, even an empty one, and a DERIVED one is never restored.
    """
    if (text := files.read_text(archive, model.MOST_BYTES)) is None:
        raise CouldNotLook(f"there is no file {archive}")
    place, old = places.find(board), model.parse(text, archive, whole=False)

    def replay(draft: Draft) -> list[Difference]:
        found, lost = list(differences(old, draft.board)), dict[str, Fields]()
        for kind, item, field, value in found:
            if kind == REPLAYED and item and item not in draft.board.items:
                lost.setdefault(item, {})[field] = value
            elif kind == REPLAYED:
                draft.set(item, field, value)
        for fields in lost.values():
            draft.add(fields)
        return found

    if applies := apply and not dry_run:
        found = published.write(place, replay, "restore authored fields")[0]
    else:
        found = replay(draft := published.read(place).draft)
        draft.text()  # which raises what --apply would
    kinds = {kind: [x for x in found if x.kind == kind] for kind in (REPLAYED, HELD, NOT_REPLAYED)}
    counts = ", ".join(f"{len(some)} {kind}" for kind, some in kinds.items())
    return Answer.headed(
        counts + "; nothing is written without --apply" * (not applies),
        (
            words.one_line(f"{kind.upper()} {item or 'the board'} {field} = {value!r:.200}")
            for some in kinds.values()
            for kind, item, field, value in some
        ),
        board=place.name,
        applied=applies,
        fields=[each._asdict() for each in found],
    )


def differences(old: Board, now: Board) -> Iterator[Difference]:
    def between(item: str | None, archived: Fields, present: Fields) -> Iterator[Difference]:
        for field, value in archived.items():
            if field not in present or present[field] != value:
                authored = HELD if field in present else REPLAYED
                yield Difference(NOT_REPLAYED if field in DERIVED else authored, item, field, value)

    yield from between(None, old.fields, now.fields)
    by_id = {item.id.lower(): item for item in now.items.values()}
    for item in old.items.values():
        same = by_id.get(item.id.lower())
        yield from between((same or item).id, item.fields, same.fields if same else {})
