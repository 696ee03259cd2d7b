"""The specialists that serve a driver. Whether one can run is tried, and never remembered."""

from __future__ import annotations

import re
from collections.abc import Callable
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from fleettools.boards import slacker, status, waves
from fleettools.core import channels, gh, programs, settings, words
from fleettools.core.verdict import CouldNotLook, Refused
from fleettools.observe.github import pulls
from fleettools.records import schedule
from fleettools.records.board import model, places, published
from fleettools.records.markers import PAUSED

FINISHER = "finisher"


class Fitness(StrEnum):
    READY = "ready"
    OFF = "off"
    BAD = "bad"
    UNCHECKED = "unchecked"


class Row(NamedTuple):
    name: str
    fitness: Fitness
    detail: str


class Trial:
    """Each method returns what its specialist points at. It refuses a bad reference."""

    def __init__(self, board: str) -> None:
        self._written = board

    @cached_property
    def place(self) -> places.Place:
        return places.find(self._written)

    @cached_property
    def copy(self) -> published.Copy:
        return published.read(self.place)

    @cached_property
    def derived(self) -> status.Derived:
        return status.derive(self.copy.draft.board)

    def finisher(self) -> str:
        places.insist_its_name_is_free(self.place)
        board = self.copy.draft.board
        if not self.derived.total:
            raise Refused(f"{self.place.name} has no item to count")
        if unread := [
            x
            for item in board.items.values()
            for x in item.prs
            if not item.is_cancelled and x not in self.derived.pulls
        ]:
            pulls.repository(unread[0].repo)  # if this can be seen, a 404 within it is no secret
            try:
                pulls.read(unread[0])
            except gh.Rejected as error:
                if error.status == 404:
                    raise Refused(f"there is no pull request {unread[0]}") from error
            raise CouldNotLook(self.derived.problems[0])
        done = len(self.derived.having(status.Status.DONE))
        return f"{self.place.file} at {self.copy.commit[:7]}: {done} of {self.derived.total} done"

    def updater(self) -> str:
        _insist_on("gh")
        repo = self.copy.draft.board.repo
        found = pulls.repository(repo).full_name if repo else f"what {pulls.own_login()} can see"
        return f"pull requests of {found}; {self._writes}"

    def refresh_tracker(self) -> str:
        return f"{_scheduled('refresh-tracker')}; {self._writes}"

    def cleaner(self) -> str:
        return f"retires {' and '.join(status.TERMINAL)} items; {self._writes}"

    def optimizer(self) -> str:
        plan = waves.plan(list(self.copy.draft.board.items.values()))
        named = sum(each.has_paths for each in plan.placed)
        return f"{named} of {words.count(len(plan.placed), 'item')} name paths"

    def slacker(self) -> str:
        if not (urls := slacker.audience()[0]):
            raise Refused("there is nowhere to announce; set boards.announce_to or alerts.urls")
        try:
            for url in urls:
                channels.service(url)
        except CouldNotLook as error:
            raise Refused(str(error)) from error
        return f"{', '.join(map(channels.masked, urls))}; {_scheduled('refresh-tracker')}"

    @cached_property
    def _writes(self) -> str:
        try:
            published.try_the_door(self.place, self.copy)
        except programs.Failed as error:
            if re.search(r"(?i)denied|\b403\b|read.only", str(error)):
                raise Refused(f"the board cannot be written: {error}") from error
            raise
        return f"writes {self.copy.ref.removeprefix('refs/heads/')}"


SPECIALISTS: dict[str, Callable[[Trial], str]] = {
    FINISHER: Trial.finisher,
    "updater": Trial.updater,
    "refresh-tracker": Trial.refresh_tracker,
    "cleaner": Trial.cleaner,
    "optimizer": Trial.optimizer,
    "slacker": Trial.slacker,
}


def table(trial: Trial, off: list[str]) -> list[Row]:
    def row(name: str) -> Row:
        if name in off and name != FINISHER:  # not even by editing the record
            return Row(name, Fitness.OFF, "")
        try:
            return Row(name, Fitness.READY, SPECIALISTS[name](trial))
        except (Refused, places.Unknown, model.Unreadable) as error:
            return Row(name, Fitness.BAD, str(error))
        except CouldNotLook as error:
            return Row(name, Fitness.UNCHECKED, str(error))

    return [*map(row, SPECIALISTS)]


def _insist_on(program: str) -> None:
    try:
        programs.find(program)
    except CouldNotLook as error:
        raise Refused(str(error)) from error


def _scheduled(job: str) -> str:
    if job in PAUSED.all():
        raise Refused(f"its job is paused; run fleet job {job} --unpause")
    if settings.load(settings.Schedule).manager == "off":
        return f"when your own scheduler runs fleet job {job}"
    if not schedule.loaded():
        raise Refused("no job is scheduled; run fleet up")
    return "on a schedule"
