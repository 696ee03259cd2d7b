"""What ccswitch decided, and which account each conversation was on at which time."""

from __future__ import annotations

import time

import msgspec

from fleettools.core import files, paths, store
from fleettools.core.log import log

MOST_DECISIONS = 200
KEEP_STAYS = 400 * 86400


class Decision(msgspec.Struct):
    at: float
    text: str
    sid: str | None = None
    drill: bool = False


class Feed(store.Record):
    decisions: list[Decision] = []


class Stays(store.Record):
    since: list[tuple[float, str]] = []


def decided(text: str, sid: str | None = None, *, drill: bool = False, once: bool = False) -> None:
    """With `once`, not if the session's latest entry begins with the same words."""
    with store.editing(paths.jobs("ccswitch", "feed.json"), Feed, expendable=True) as kept:
        latest = next((each.text for each in reversed(kept.decisions) if each.sid == sid), "")
        if once and latest.partition(";")[0] == text.partition(";")[0]:
            return
        kept.decisions = [*kept.decisions, Decision(time.time(), text, sid, drill)][
            -MOST_DECISIONS:
        ]
    log("ccswitch", " ".join(filter(None, ["DRILL" * drill, sid, text])))


def feed() -> list[Decision]:
    return (store.load(paths.jobs("ccswitch", "feed.json"), Feed) or Feed()).decisions


def note_stay(sid: str, account: str | None, at: float | None = None) -> None:
    path, name = paths.jobs("ccswitch", "stays", f"{sid}.json"), account or "unknown"
    known = store.load(path, Stays) or Stays()
    if not known.since or known.since[-1][1] != name:
        known.since.append((at or time.time(), name))
        store.save(path, known)


def stays(sid: str) -> list[tuple[float, str]]:
    return (store.load(paths.jobs("ccswitch", "stays", f"{sid}.json"), Stays) or Stays()).since


def prune() -> None:
    files.prune(paths.jobs("ccswitch", "stays"), KEEP_STAYS)
