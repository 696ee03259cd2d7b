"""A repository's incident, its claim, and `status.json`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from fleettools.core import files, paths, store
from fleettools.records import lease
from fleettools.records.lease import Lease

TOOL = lease.RED_MAIN


class Red(msgspec.Struct, frozen=True):
    """A workflow's latest run that says anything of the code, where that failed."""

    workflow: int
    file: str
    run: int
    sha: str
    url: str
    jobs: list[str]


class Incident(msgspec.Struct, kw_only=True):
    branch: str
    sha: str
    """The commit on which it was first seen red."""
    opened_at: float
    reds: list[Red]
    attempts: int = 0
    """The fixers that have been started for it."""
    turned_away_at: float | None = None
    claimed_at: float = 0
    owner_seen_at: float = 0
    released: list[str] = []
    """The tasks that have let it go, and are not adopted again."""
    released_at: float | None = None
    announced: list[str] = []


class Watch(store.Record):
    incident: Incident | None = None


class Standing(msgspec.Struct, kw_only=True):
    state: str
    """`red`, `green` or `unknown`."""
    why: str
    sha: str | None = None
    since: float | None = None
    owner: str | None = None
    """The slug of the one task that is fixing it."""
    owner_sid: str | None = None


class Status(store.Record):
    at: float
    repos: dict[str, Standing]


def _path(repo: str) -> str:
    return paths.jobs(TOOL, "repos", f"{repo.replace('/', '+')}.json")


def incident(repo: str) -> Incident | None:
    return (store.load(_path(repo), Watch) or Watch()).incident


def save(repo: str, current: Incident | None) -> None:
    """Call with the repository's lock held."""
    if current != incident(repo):
        store.save(_path(repo), Watch(current))


@contextmanager
def locked(repo: str) -> Iterator[None]:
    """Held from before GitHub is asked, so that no older reading is applied after a newer one."""
    with files.locked(f"{_path(repo)}.lock", timeout=120):
        yield


def owner(repo: str) -> str | None:
    return owners().get(repo)


def owners() -> dict[str, str]:
    return {held.key: str(held.holder) for held in lease.store_for(TOOL).read().held()}


def held(repo: str) -> Lease | None:
    return lease.store_for(TOOL).read().leases.get(repo)


def claim(repo: str, slug: str) -> None:
    with lease.store_for(TOOL).edit() as book:
        book.grant(repo, slug)


def release(judged: Lease | None) -> None:
    """Unless the claim has passed to another since."""
    if judged:
        with lease.store_for(TOOL).edit() as book:
            book.release(judged)


def publish(status: Status) -> None:
    store.save(paths.jobs(TOOL, "status.json"), status)
