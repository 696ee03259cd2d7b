"""A driver's set-up: its board, and which specialists are on."""

from __future__ import annotations

from fleettools.core import paths, store
from fleettools.core.verdict import Refused
from fleettools.records import task as tasks


class Setup(store.Record):
    slug: str
    board: str
    """Where it is."""
    off: list[str] = []
    started_at: float | None = None
    promised: list[str] = []
    """The items that were to be done. Taking one off the board does not finish it."""


def path(slug: str) -> str:
    return paths.jobs("boards", "setups", f"{slug}.json")


def load(slug: str) -> Setup | None:
    return store.load(path(slug), Setup) if tasks.is_slug(slug) else None


def save(setup: Setup) -> None:
    """Call with the task's lock held."""
    store.save(path(setup.slug), setup)


def started() -> tuple[list[Setup], list[str]]:
    """The earliest first, and any problems."""
    found, problems = store.load_all(paths.jobs("boards", "setups"), Setup)
    return sorted((x for x in found if x.started_at), key=lambda x: x.started_at or 0), problems


def insist_none_is_waiting(slug: str) -> None:
    if (setup := load(slug)) and not setup.started_at:
        remedy = f"run fleet board driver-setup {slug} --start, or remove {path(slug)}"
        raise Refused(f"{slug} has a set-up that was never started; {remedy}")
