"""The switch that stops every automatic action. It is one file: `rm` thaws too."""

from __future__ import annotations

import time

from fleettools.core import files, paths, store, words
from fleettools.core.verdict import CouldNotLook, Refused


class Freeze(store.Record):
    at: float
    reason: str


def _path() -> str:
    return paths.jobs("freeze", "frozen.json")


def begin(reason: str) -> None:
    store.save(_path(), Freeze(time.time(), reason))


def end() -> None:
    files.remove(_path())


def notice() -> str | None:
    """The freeze's age and reason, or None when there is none."""
    try:
        if not (frozen := store.load(_path(), Freeze)):
            return None
    except CouldNotLook as error:
        return f"frozen, as far as can be told: {error}; to end that: fleet thaw"
    age = words.duration(time.time() - frozen.at)
    return words.one_line(f"frozen for {age}: {frozen.reason}; to end that: fleet thaw")


def check() -> None:
    """Call just before any automatic action."""
    if frozen := notice():
        raise Refused(f"the fleet is {frozen}", frozen=True)


def notes() -> list[str]:
    return [f"The fleet is {frozen}"] if (frozen := notice()) else []
