"""`fleet board finisher`."""

from __future__ import annotations

import click

from fleettools.boards import status
from fleettools.boards.status import Status
from fleettools.core import words
from fleettools.core.command import command
from fleettools.core.verdict import Answer, CouldNotLook, Verdict
from fleettools.records.board import places, published, setup
from fleettools.records.board.places import Place


@command(example="fleet board finisher launch")
@click.argument("board")
@click.option("--ref", help="A branch, tag or commit; by default, the board's own branch.")
@click.option(
    "--task",
    metavar="SLUG",
    envvar="FLEET_TASK",
    help="Count as open what has been taken off the board since this driver was set up.",
)
def finisher(board: str, ref: str | None, task: str | None) -> Answer:
    """Recount the published board: exit 0 at N of N, 1 with the open items, 2 if it is empty."""
    copy = published.read(place := places.find(board), ref)
    items, derived = copy.draft.board.items, status.derive(copy.draft.board)
    counted = {
        x: each.value for x, each in derived.statuses.items() if each is not Status.CANCELLED
    }
    withdrawn = _withdrawn(task, place, counted)
    if not (counted := counted | dict.fromkeys(withdrawn, "withdrawn")):
        raise CouldNotLook(f"{place.name} has no item to count, and that is not done")
    left = {item: state for item, state in counted.items() if state != Status.DONE}
    lines = status.listing(
        [f"{x} {state}: {items[x].title if x in items else 'removed'}" for x, state in left.items()]
    )
    if cancelled := [x for x in derived.having(Status.CANCELLED) if x not in withdrawn]:
        lines.append(f"cancelled, and not counted: {words.some(cancelled)}")
    if withdrawn:
        lines.append(f"To let those go, a person runs: fleet board driver-setup {task} --start")
    done, total = len(counted) - len(left), len(counted)
    answer = Answer.headed(
        f"{done} of {total} done on {place.name}, at {copy.commit[:7]}",
        lines,
        derived.problems,
        verdict=Verdict.REFUSED if {*left.values()} - {Status.UNKNOWN} else Verdict.OK,
        board=place.name,
        commit=copy.commit,
        done=done,
        total=total,
        open=left,
        cancelled=derived.having(Status.CANCELLED),
    )
    answer.notes += copy.draft.board.remarks()
    return answer


def _withdrawn(task: str | None, place: Place, counted: dict[str, str]) -> list[str]:
    own = setup.load(task or "")
    is_its_board = own and places.name_of(own.board) == place.name
    return [item for item in own.promised if item not in counted] if own and is_its_board else []
