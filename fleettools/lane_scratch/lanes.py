"""A session's lanes, and who wrote each of its scratch files. The standard library alone."""

from __future__ import annotations

import json
import os
import time
from contextlib import suppress

from fleettools.core import files, paths, plain
from fleettools.core.verdict import CouldNotLook

MAIN = "the main session"
UNDER_WAY = 60
"""Seconds for which a write that was allowed may still be about to make its file."""


def state(sid: str, *parts: str) -> str:
    return paths.jobs("lane-scratch", sid, *parts)


def root_of(sid: str) -> str | None:
    root = files.read_text(path := state(sid, "root"))
    if root is not None and not root.startswith("/"):
        raise CouldNotLook(f"{path} does not hold a folder's path; repair or remove it")
    return root


def ledger(sid: str) -> list[dict[str, str | None]]:
    path = state(sid, "writes.jsonl")
    try:
        lines = map(json.loads, (files.read(path) or b"").splitlines())
        return [{key: line[key] for key in ("path", "writer", "over", "refused")} for line in lines]
    except (ValueError, TypeError, KeyError) as error:
        raise CouldNotLook(f"cannot understand {path}: {error}") from error


def _its_lane(writers: dict[str, tuple[str, float]], path: str, writer: str | None) -> bool:
    """Whether it alone is known to have written beside the file, in a lane."""
    folder = os.path.dirname(path)
    there = {who for other, (who, _) in writers.items() if os.path.dirname(other) == folder}
    return "/lanes/" in path and there == {writer}


def objection(sid: str, path: str, writer: str | None, *, appends: bool) -> str | None:
    """Why this write must not happen. A write inside the scratch folder is recorded either way."""
    root, path = root_of(sid), os.path.realpath(path)
    if not root or not path.startswith(f"{root}/"):
        return None
    with files.locked(state(sid, "lock"), timeout=5):
        writers = plain.load(state(sid, "writers.json")) or {}
        earlier, at = writers.get(path, (None, 0))
        exists = os.path.lexists(path)
        earlier = earlier if exists or time.time() - at < UNDER_WAY else None
        found = None
        if writer and earlier not in (None, writer) and not appends:
            found = f"{path} was written by {earlier}, and you would overwrite it."
        elif (
            writer not in (None, MAIN)
            and exists
            and not earlier
            and not appends
            and not _its_lane(writers, path, writer)
        ):
            found = f"{path} is there already, and who wrote it is not known."
        elif writer and not exists and os.path.dirname(path) == root:
            found = f"{root} is shared by all sub-agents, so no new file may go at its root."
        elif writer and not (appends and earlier):
            writers[path] = (writer, time.time())
            files.replace(state(sid, "writers.json"), json.dumps(writers).encode(), durable=False)
        entry = {
            "path": path,
            "writer": writer,
            "over": None if appends else earlier,
            "refused": found,
        }
        # A full disk must not let through a write that would be refused.
        with suppress(OSError), open(state(sid, "writes.jsonl"), "a", opener=files.private) as file:
            file.write(json.dumps(entry) + "\n")
    if not found:
        return None
    name = os.path.basename(path)
    its_lanes = (os.path.dirname(p) for p, (who, _) in writers.items() if who == writer)
    lane = next((each for each in its_lanes if each not in (root, os.path.dirname(path))), None)
    right = (
        f"{lane}/{name}"
        if lane
        else f"{root}/lanes/ITEM/{name}, after running lane-scratch ITEM for an item of your own"
    )
    return f"lane-scratch: {found} Write {right}."
