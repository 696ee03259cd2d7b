"""What is known of each account's usage. Every window carries the time at which it was measured."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress

import msgspec

from fleettools.core import files, paths, store
from fleettools.records import accounts

FIVE_HOUR, WEEK = "five_hour", "seven_day"
GENERAL = (FIVE_HOUR, WEEK)
"""The others are each one model's, and end in its name."""
TREND_OVER = 3600
LAG = 120
PROBE = "the CLI"


class Window(msgspec.Struct, frozen=True):
    used: float
    """From 0, and possibly past 1."""
    resets_at: float | None
    at: float


class Meter(store.Record):
    windows: dict[str, Window] = {}
    source: str = ""
    probed_at: float = 0
    problem: str | None = None
    """Why the latest probe gave no reading."""
    retired_at: float | None = None
    recent: list[tuple[float, dict[str, float]]] = []

    @property
    def at(self) -> float | None:
        return max((window.at for window in self.windows.values()), default=None)

    @property
    def failing(self) -> bool:
        """The latest word on it is a probe that failed."""
        return bool(self.problem) and (self.at or 0) < self.probed_at

    def _is_news(self, name: str, window: Window, source: str) -> bool:
        # One dated in the future is from before the clock was set back.
        if not (known := self.windows.get(name)) or known.at > time.time() + LAG:
            return True
        # Figures from sessions arrive late and out of order, and within a window use only grows.
        close = source != PROBE and abs(window.at - known.at) < LAG and window.at > self.probed_at
        return (window.used, window.at) > (known.used, known.at) if close else window.at > known.at

    def take(self, windows: Mapping[str, Window], source: str) -> None:
        """Keep whichever of each window is newer."""
        known = self.windows
        if not (newer := {k: w for k, w in windows.items() if self._is_news(k, w, source)}):
            return
        at = max(window.at for window in newer.values())
        # No reading of a minted account has a model's window, so only time can end one.
        lapsed = {k for k, w in known.items() if k not in GENERAL and (w.resets_at or at) < at}
        self.windows = {k: w for k, w in known.items() if k not in lapsed} | newer
        self.source = source
        if self.retired_at and at > self.retired_at:
            self.retired_at = None
        self.recent = [point for point in self.recent if at - point[0] <= TREND_OVER]
        if not self.recent or at - self.recent[-1][0] >= 60:
            self.recent.append((at, {name: window.used for name, window in newer.items()}))


def load(name: str) -> Meter:
    found = store.load(_path(name), Meter) or Meter()
    with suppress(OSError):  # it has been signed in to since
        renewed = os.path.getmtime(accounts.folder(name, accounts.CREDENTIALS))
        if found.retired_at and renewed > found.retired_at:
            found.retired_at = None
    if accounts.is_signed_out(name):
        found.retired_at = time.time()
    return found


def editing(name: str) -> AbstractContextManager[Meter]:
    return store.editing(_path(name), Meter, expendable=True)


def any_known() -> bool:
    return os.path.isdir(paths.jobs("ccswitch", "meters"))


def forget(name: str) -> None:
    files.remove(_path(name))


def _path(name: str) -> str:
    return paths.jobs("ccswitch", "meters", f"{name}.json")
