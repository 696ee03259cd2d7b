"""The kinds of signal. Each only reads, and none runs anything that a catalog names."""

from __future__ import annotations

import glob
import os
import re
import time
from contextlib import suppress
from enum import StrEnum
from typing import Annotated, Any, NamedTuple

import msgspec

from fleettools.core import clock, files, paths, store, words
from fleettools.core.settings import Duration
from fleettools.core.verdict import CouldNotLook
from fleettools.systems import logs

Text = Annotated[str, msgspec.Meta(min_length=1)]
AFTER_SLEEP = 90 * 60
"""The longest that a system is given to catch up after the machine wakes."""
MOST_AHEAD = 10 * 60
"""How far another clock may run ahead. A later time would pass for fresh until it came."""


class State(StrEnum):
    """From the worst."""

    DOWN = "down"
    STALE = "stale"
    UNKNOWN = "unknown"
    OK = "ok"
    OFF = "off"


class Result(NamedTuple):
    state: State
    text: str


class Scene(NamedTuple):
    folder: str
    """The catalog's own."""
    due_from: float = 0
    """When the system's job was loaded or the machine booted, if it has not run since."""

    def path(self, written: str) -> str:
        if "\0" in written:
            raise CouldNotLook(f"{written!r} is not a path")
        expanded = os.path.expanduser(re.sub(r"^\$FLEET\b", lambda _: paths.home(), written))
        return os.path.join(self.folder, expanded)

    def aged(self, what: str, at: float | None, stale_after: Duration) -> Result:
        now, limit = time.time(), stale_after.seconds
        if at and at - now > MOST_AHEAD:
            return Result(State.UNKNOWN, f"{what} at a time {words.duration(at - now)} from now")
        seen = f"{what} {words.duration(now - at)} ago" if at else f"never {what}"
        if at and now - at <= limit:
            return Result(State.OK, seen)
        if now - self.due_from < limit:
            return Result(State.OK, f"{seen}; its job is loaded, and not yet due")
        if at and now - clock.awake_since(now) < min(limit, AFTER_SLEEP):
            return Result(State.OK, f"{seen}; the machine has been asleep")
        return (
            Result(State.STALE, f"{seen}, over {stale_after}") if at else Result(State.DOWN, seen)
        )


class Signal(msgspec.Struct, forbid_unknown_fields=True, tag_field="type"):
    def read(self, scene: Scene) -> Result:
        raise NotImplementedError


class FileAge(Signal, tag="file-age"):
    path: str
    stale_after: Duration

    def read(self, scene: Scene) -> Result:
        path = scene.path(self.path)
        return scene.aged(f"wrote {words.short_path(path)}", _modified(path), self.stale_after)


class LogMatchAge(Signal, tag="log-match-age"):
    path: str
    pattern: Text
    stale_after: Duration

    def read(self, scene: Scene) -> Result:
        at = logs.last_match_at(_plain(scene.path(self.path)), self.pattern)
        return scene.aged(f"logged {self.pattern.strip()!r}", at, self.stale_after)


class FileMatch(Signal, tag="file-match"):
    path: str
    pattern: Text

    def read(self, scene: Scene) -> Result:
        return _holds(scene.path(self.path), self.pattern)


class NewestMatch(Signal, tag="newest-match"):
    stale_after: Duration
    path: str = ""
    glob: str = ""
    pattern: str = ""

    def read(self, scene: Scene) -> Result:
        if not (wanted := self.glob or self.path):
            raise CouldNotLook("newest-match needs a glob")
        found = glob.glob(scene.path(wanted), recursive=True)
        if not found:
            files.names(
                os.path.dirname(re.split(r"[*?\[]", scene.path(wanted))[0])
            )  # or unreadable?
        at, newest = max(((_modified(path) or 0, path) for path in found), default=(0, wanted))
        aged = scene.aged(f"wrote {words.short_path(newest)}", at, self.stale_after)
        lacking = found and self.pattern and _holds(newest, self.pattern)
        return lacking if lacking and lacking.state is not State.OK else aged


class _Test(Signal, kw_only=True):
    path: str
    field: str
    equals: str | float | bool | None = None
    min: float | None = None
    max: float | None = None

    def objection(self, path: str) -> str | None:
        value: Any = store.parse(files.read_text(_plain(path)) or "", object, path)
        for key in self.field.split("."):
            if not isinstance(value, dict) or key not in value:
                raise CouldNotLook(f"{path} has no {self.field}")
            value = value[key]
        bounds = self.min is not None or self.max is not None
        if bounds and (isinstance(value, bool) or not isinstance(value, int | float)):
            raise CouldNotLook(f"{self.field} in {path} is not a number")
        tests = {
            f"is not {self.equals!r}": self.equals is not None and value != self.equals,
            f"is under {self.min}": self.min is not None and value < self.min,
            f"is over {self.max}": self.max is not None and value > self.max,
            "is not set": not bounds and self.equals is None and not value,
        }
        failed = next((text for text, has_failed in tests.items() if has_failed), None)
        return failed and f"{self.field} in {words.short_path(path)} {failed}"


class DirPredicate(_Test, tag="dir-predicate"):
    def read(self, scene: Scene) -> Result:
        folder = scene.path(self.path)
        if not (found := sorted(name for name in files.names(folder) if name.endswith(".json"))):
            raise CouldNotLook(f"{folder} has no JSON file, and all of none proves nothing")
        failed = next(filter(None, (self.objection(f"{folder}/{name}") for name in found)), None)
        fine = Result(State.OK, f"{self.field} holds in {words.count(len(found), 'file')}")
        return Result(State.DOWN, failed) if failed else fine


class JsonValue(_Test, tag="json-value"):
    stale_after: Duration = Duration("36500d")

    def read(self, scene: Scene) -> Result:
        path = scene.path(self.path)
        if (at := _modified(path)) and (failed := self.objection(path)):
            return Result(State.DOWN, failed)
        return scene.aged(f"wrote a good {self.field}", at, self.stale_after)


class Schedule(Signal, tag="schedule"):
    label: Text

    def read(self, scene: Scene) -> Result:
        from fleettools.systems import managers

        trouble = managers.trouble_with(self.label)
        return Result(State.DOWN, trouble) if trouble else Result(State.OK, "it is loaded")


class Launchd(Schedule, tag="launchd"):
    pass


class Self(Signal, tag="self"):
    def read(self, scene: Scene) -> Result:
        return Result(State.OK, "it is what is answering")


_Any = (
    FileAge
    | LogMatchAge
    | FileMatch
    | NewestMatch
    | DirPredicate
    | JsonValue
    | Schedule
    | Launchd
    | Self
)


def read(written: object, scene: Scene) -> Result:
    """One that is miswritten or unreadable is unknown, and spoils no other."""
    try:
        signal: Signal = msgspec.convert(written, _Any, dec_hook=lambda kind, text: kind(str(text)))
        return signal.read(scene)
    except (msgspec.ValidationError, CouldNotLook) as error:
        return Result(State.UNKNOWN, str(error))


def _modified(path: str) -> float | None:
    with files.trying("read", path), suppress(FileNotFoundError):
        return os.path.getmtime(path)
    return None


def _plain(path: str) -> str:
    """Opening a pipe would wait for ever, and no system would be looked at again."""
    if os.path.exists(path) and not os.path.isfile(path):
        raise CouldNotLook(f"{path} is not a plain file")
    return path


def _holds(path: str, pattern: str) -> Result:
    with files.trying("read", path), suppress(FileNotFoundError), open(_plain(path), "rb") as file:
        if logs.last_line(file, pattern):
            return Result(State.OK, f"{words.short_path(path)} holds {pattern!r}")
    return Result(State.DOWN, f"{words.short_path(path)} does not hold {pattern!r}")
