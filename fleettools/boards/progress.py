"""How far each known board had come at the tracker's latest look, and when it was last current."""

from __future__ import annotations

import os
from contextlib import suppress

from fleettools.core import files, paths, store
from fleettools.records.board import places


class Progress(store.Record):
    name: str
    done: int | None = None
    total: int | None = None
    waiting_on_you: list[str] = []
    problem: str | None = None
    """Why the published board is not current. The rest is then from when it last was."""


def _path(name: str) -> str:
    return paths.jobs("boards", "progress", f"{name}.json")


def marker(name: str) -> str:
    return paths.jobs("boards", "fresh", name)


def current(progress: Progress) -> None:
    store.save(_path(progress.name), progress)
    files.touch(marker(progress.name))


def behind(name: str, problem: str) -> None:
    progress = store.load_or_set_aside(_path(name), Progress) or Progress(name)
    progress.problem = problem
    store.save(_path(name), progress)


def current_at(name: str) -> float | None:
    with suppress(OSError):
        return os.path.getmtime(marker(name))
    return None


def of_every_board() -> list[Progress]:
    return [store.load(_path(name), Progress) or Progress(name) for name in places.located()]
