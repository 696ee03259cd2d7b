"""What a task is held to: its return contract and its acceptance. Both are in the task's record."""

from __future__ import annotations

import time
from collections.abc import Iterable
from enum import StrEnum

import msgspec

from fleettools.core import programs, scrub, settings
from fleettools.records import lease

FILE, APPROVED, CMD, PR, BOARD = "file", "approved", "cmd", "pr", "board"


class Phase(StrEnum):
    REGISTERED = "registered"
    DISPATCHED = "dispatched"
    STARTED = "started"
    PUBLISHED = "published"
    VERIFIED = "verified"
    ACKED = "acked"
    LOST = "lost"
    """Never stored: it is how one that is under way reads once its lease has run out."""

    @property
    def under_way(self) -> bool:
        return self in (Phase.DISPATCHED, Phase.STARTED)


class Artifact(msgspec.Struct, frozen=True):
    path: str
    sha256: str
    approved: bool | None
    """The verdict on its first line, if that has one."""


class Parent(msgspec.Struct, frozen=True):
    thread: str
    sid: str


class Contract(msgspec.Struct):
    attempt: int
    owned: list[str]
    results: list[str]
    parent: Parent | None
    phase: Phase = Phase.REGISTERED
    reached: dict[Phase, float] = {}
    published: list[Artifact] = []
    announced: bool = False
    """Word of the latest publication is on its way to the parent."""

    def reach(self, phase: Phase, at: float | None = None) -> None:
        """The first dispatch of an attempt keeps its time, which results must be newer than."""
        self.phase, at = phase, at or time.time()
        self.reached[phase] = self.reached.get(phase, at) if phase is Phase.DISPATCHED else at

    def again(self) -> Contract:
        """The next attempt, on the same terms."""
        following = Contract(self.attempt + 1, self.owned, self.results, self.parent)
        following.reach(Phase.REGISTERED)
        return following


class Check(msgspec.Struct, frozen=True):
    kind: str
    target: str
    """A path or a shell line, which is taken from the task's folder; or what a command asks."""
    search_path: str = ""
    own: bool = False
    """The worker added it."""

    @property
    def is_redacted(self) -> bool:
        return scrub.MARK in self.target

    @property
    def line(self) -> str | None:
        """The shell line that it is, or that it abbreviates. None for a file."""
        if self.kind not in (PR, BOARD):
            return self.target if self.kind == CMD else None
        import shlex

        asks = ("github", "merged") if self.kind == PR else ("board", "finisher", "--")
        return shlex.join([programs.ours("fleet"), *asks, self.target.removesuffix(" merged")])

    def __str__(self) -> str:
        return f"{self.kind}:{self.target}"


class Acceptance(msgspec.Struct):
    goal: str | None
    checks: list[Check] = []

    def add(self, checks: Iterable[Check]) -> None:
        """One that is there already stays as it was frozen."""
        for check in checks:
            self.checks += [] if str(check) in map(str, self.checks) else [check]


def _book() -> lease.Store:
    return lease.store_for("contracts")


def leases() -> dict[str, float]:
    """When each lease that still holds will run out, by slug."""
    return {held.key: held.expires_at or 0 for held in _book().read().held()}


def renew(*slugs: str, seconds: float | None = None) -> None:
    seconds = settings.load(settings.Tasks).lease.seconds if seconds is None else seconds
    with _book().edit() as book:
        for slug in slugs:
            book.grant(slug, "its worker", seconds, replacing=book.leases.get(slug))
