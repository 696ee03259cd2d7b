"""Which scheduled jobs `fleet up` loaded, with what, and how each last ran."""

from __future__ import annotations

from fleettools.core import files, paths, programs, store
from fleettools.core.daemon import Daemon
from fleettools.core.verdict import CouldNotLook

BUILT_IN = "built-in"
DAEMON = Daemon("scheduler", "fleettools.schedules.built_in")


class Loaded(store.Record):
    manager: str
    at: float
    program: str
    """The `fleet` that runs them."""
    env: dict[str, str]
    """What jobs need to find this fleet, tmux and claude. It holds no secret."""
    jobs: list[str]
    files: list[str] = []
    """The plists or units that were written."""


class Run(store.Record):
    at: float
    seconds: float
    problem: str | None


def note_run(job: str, run: Run) -> None:
    store.save(paths.jobs("scheduler", "runs", f"{job}.json"), run)


def latest_run(job: str) -> Run | None:
    return store.load(paths.jobs("scheduler", "runs", f"{job}.json"), Run)


def _path() -> str:
    return paths.jobs("scheduler", "loaded.json")


def loaded() -> Loaded | None:
    return store.load(_path(), Loaded)


def save(now_loaded: Loaded | None) -> None:
    if now_loaded:
        store.save(_path(), now_loaded)
    else:
        files.remove(_path())


def reload() -> list[str]:
    """Have the jobs follow what has just been turned on or off. Returns what went wrong."""
    try:
        programs.run(programs.ours("fleet"), "job", "--reload", timeout=120)
    except CouldNotLook as error:
        return [f"The scheduled jobs may be out of date: {error}; run fleet up"]
    return []
