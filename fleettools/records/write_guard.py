"""The trees that are read-only to a session's file tools. The hook reads this as plain JSON."""

from __future__ import annotations

from contextlib import AbstractContextManager

import msgspec

from fleettools.core import files, paths, store


class Bypass(msgspec.Struct):
    paths: list[str]
    until: float
    reason: str


class Guard(store.Record):
    folders: list[str] = []
    bypasses: list[Bypass] = []


def _path(thread: str) -> str:
    return paths.jobs("write-guard", "on", f"{thread}.json")


def load(thread: str) -> Guard | None:
    return store.load(_path(thread), Guard)


def editing(thread: str) -> AbstractContextManager[Guard]:
    return store.editing(_path(thread), Guard)


def protect(thread: str, folder: str) -> None:
    with editing(thread) as guard:
        guard.folders = sorted({*guard.folders, folder})


def lift(thread: str) -> None:
    files.remove(_path(thread))
