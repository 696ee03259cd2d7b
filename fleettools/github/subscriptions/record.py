"""One session's subscription to one pull request."""

from __future__ import annotations

from contextlib import AbstractContextManager

import msgspec

from fleettools.core import files, paths, store
from fleettools.core.github_names import PullName

TOOL = "review-sub"


class Seen(msgspec.Struct, frozen=True):
    """A pull request as it was at the latest look."""

    at: float
    head: str
    updated_at: float
    """By GitHub's clock."""
    is_settled: bool
    """Nothing was running, and GitHub knew whether it merges."""


class Subscription(store.Record, kw_only=True):
    repo: str
    number: int
    thread: str
    sid: str
    task: str | None
    armed_by: str | None
    lanes: list[str] = []
    seen: Seen
    changed_at: float
    told: list[str]
    """The key of each event that is no longer news."""
    sending: str | None = None
    """The staged letter that tells of the latest ones."""
    is_over: bool = False
    problem: str | None = None
    """Why the latest look failed."""

    @property
    def pull(self) -> PullName:
        return PullName(self.repo, self.number)

    @property
    def path(self) -> str:
        return path_of(self.pull, self.thread)


def _folder() -> str:
    return paths.jobs(TOOL, "subscriptions")


def path_of(pull: PullName, thread: str) -> str:
    return f"{_folder()}/{pull.repo.replace('/', '+')}+{pull.number}+{thread}.json"


def names() -> list[str]:
    return [name for name in files.names(_folder()) if name.endswith(".json")]


def load(path: str) -> Subscription | None:
    return store.load(path, Subscription)


def load_all() -> tuple[list[Subscription], list[str]]:
    found, problems = store.load_all(_folder(), Subscription)
    return sorted(found, key=lambda each: each.pull), problems


def locked() -> AbstractContextManager[None]:
    """GitHub is never asked while this is held."""
    return files.locked(paths.jobs(TOOL, "lock"))
