"""`fleet board refresh-tracker`."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

import click

from fleettools.boards import progress, slacker, status
from fleettools.boards.progress import Progress
from fleettools.boards.status import Derived, Status
from fleettools.core import alerts, freeze, settings, words
from fleettools.core.command import command, dry_run
from fleettools.core.incidents import Finding
from fleettools.core.log import log, logged
from fleettools.core.verdict import Answer, CouldNotLook, Failure
from fleettools.observe.github.standings import Standing
from fleettools.records import block, lease
from fleettools.records import task as tasks
from fleettools.records.board import places, published, setup
from fleettools.records.board.draft import Draft
from fleettools.records.board.model import STATUS, WAITING, Board
from fleettools.records.board.setup import Setup
from fleettools.records.task import Task, TaskState

TOOL, SLACKER = "refresh-tracker", "slacker"


class Outcome(NamedTuple):
    name: str
    text: str
    problems: list[str]
    published: bool = False


@command(example="fleet board refresh-tracker launch")
@click.argument("board", required=False)
@dry_run
def refresh_tracker(board: str | None, dry_run: bool) -> Answer:
    """Write each item's status and the list of what waits on you, and publish any change.

    With no BOARD it takes all of boards.known, as a job does every 5 minutes, and runs the slacker
    for those whose driver has that on.
    """
    if board is not None:
        return _answer([_Refresh(board, *setup.started(), dry_run=dry_run).run()])
    with logged(TOOL, "BOARDS"):
        freeze.check()
        setups, problems = setup.started()
        boards = [_Refresh(name, setups, problems, dry_run=dry_run) for name in places.located()]
        with ThreadPoolExecutor(len(boards) or 1) as pool:  # one that hangs holds up no other
            outcomes = list(pool.map(_Refresh.as_scheduled, boards))
    answer = _answer(outcomes)
    if not dry_run:
        log(TOOL, f"BOARDS {'; '.join(f'{x.name} {x.text}' for x in outcomes) or 'none'}")
        after = settings.load(settings.Boards).frozen_after.seconds
        alerts.report({TOOL: [_finding(each, after) for each in outcomes if each.problems]})
        answer.notes += alerts.send()
    return answer


def _finding(outcome: Outcome, after: float) -> Finding:
    text = f"The board {outcome.name} is frozen; see fleet board refresh-tracker"
    return Finding(outcome.name, alerts.line(text, outcome.problems[0]), after=after)


def _answer(outcomes: list[Outcome]) -> Answer:
    return Answer.headed(
        words.count(len(outcomes), "board"),
        (words.one_line(f"{each.name}: {each.text}") for each in outcomes),
        (f"{each.name}: {problem}" for each in outcomes for problem in each.problems),
        boards=[each._asdict() for each in outcomes],
    )


class _Refresh:
    def __init__(
        self, written: str, setups: list[Setup], problems: list[str], *, dry_run: bool
    ) -> None:
        self.written, self.name, self.dry_run = written, places.name_of(written), dry_run
        self.drivers = [each for each in setups if places.name_of(each.board) == self.name]
        self.problems = [*problems]

    def as_scheduled(self) -> Outcome:
        off = self.drivers[-1].off if self.drivers else [SLACKER]
        return self.run(publishes=TOOL not in off, announces=SLACKER not in off)

    def run(self, *, publishes: bool = True, announces: bool = False) -> Outcome:
        was_changed, is_ours, text = False, not self.dry_run and self.written == self.name, ""
        try:
            place = places.find(self.written)
            self.name = place.name
            is_ours = is_ours or (not self.dry_run and places.is_known(place))
            draft = published.read(place).draft
            derived = self._apply(draft)
            if is_ours:
                self._promise(derived)
            if announces and not self.dry_run:
                said = slacker.announce(place, draft.board, derived)
                self.problems += said.notes
            if draft.is_changed and publishes and not self.dry_run:
                was_changed = published.write(place, self._apply, "refresh the status")[
                    1
                ].was_changed
            if not self.progress.total:
                raise CouldNotLook("it has no item to count")
            self.problems += self.unread
            how = (
                "published" if was_changed else "would change" if draft.is_changed else "no change"
            )
            text = f"{self.progress.done} of {self.progress.total} done, {how}"
            if is_ours and not self.unread and (publishes or not draft.is_changed):
                progress.current(self.progress)
            elif is_ours:
                progress.behind(self.name, next(iter(self.unread), "its tracker is off"))
        except Failure as failure:
            self.problems.insert(0, str(failure))
            with suppress(CouldNotLook):
                if is_ours and self.name in places.located():
                    progress.behind(self.name, str(failure))
        return Outcome(self.name, text or "not current", self.problems, was_changed)

    def _promise(self, derived: Derived) -> None:
        """An item that is added after a driver's start is that driver's too."""
        counted = [x for x, found in derived.statuses.items() if found is not Status.CANCELLED]
        for slug in (each.slug for each in self.drivers if not {*counted} <= {*each.promised}):
            with tasks.locked(slug):
                if (task := tasks.load(slug)) and task.is_open and (own := setup.load(slug)):
                    own.promised = [*dict.fromkeys(own.promised + counted)]
                    setup.save(own)

    def _apply(self, draft: Draft) -> Derived:
        """What could not be read is left as it was."""
        derived = status.derive(draft.board)
        for item, found in derived.statuses.items():
            if found is not Status.UNKNOWN and not (derived.problems and found is Status.BLOCKED):
                draft.set(item, STATUS, found.value)
        waiting = [*_on_pulls(draft.board, derived), *self._on_tasks(derived)]
        if not derived.problems and (waiting or WAITING in draft.board.fields):
            draft.set(None, WAITING, waiting)
        self.unread = derived.problems
        self.progress = Progress(
            self.name, len(derived.having(Status.DONE)), derived.total, waiting
        )
        return derived

    def _on_tasks(self, derived: Derived) -> Iterator[str]:
        """Only names go onto the board: it may be published where a session's words should not."""
        concerned: list[tuple[str, Task | None]] = [
            ("the driver", tasks.load(each.slug)) for each in self.drivers
        ]
        if held := lease.store_for(f"boards/{self.name}").read().held():
            by_thread = {task.thread: task for task in tasks.load_all()[0] if task.is_open}
            unfinished = (
                x for x in held if derived.statuses.get(x.key) not in (None, *status.TERMINAL)
            )
            concerned += [(each.key, by_thread.get(str(each.holder))) for each in unfinished]
        for who, task in concerned:
            if task and (asked := [x.id for x in block.of(task.slug, "") if x.is_waiting]):
                yield from (f"{who}: a question; see fleet blocked show {id_}" for id_ in asked)
            elif task and task.state is TaskState.AWAITING_HUMAN:
                yield f"{who}: {task.slug} is parked; see fleet task status {task.slug}"


def _on_pulls(board: Board, derived: Derived) -> Iterator[str]:
    why = {
        Standing.HELD: "waits for a review, or has a hold label",
        Standing.CLOSED: "was closed without being merged; replace it, or cancel the item",
    }
    for item in derived.having(Status.IN_REVIEW, Status.REJECTED):
        for name in board.items[item].prs:
            if derived.pulls[name] in why:
                yield f"{item}: {name.url} {why[derived.pulls[name]]}"
