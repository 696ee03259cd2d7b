"""What `fleet up` added, so that `fleet down` can remove exactly that."""

from __future__ import annotations

from contextlib import AbstractContextManager

import msgspec

from fleettools.core import files, paths, store


class Manifest(store.Record):
    links: dict[str, str] = msgspec.field(default_factory=dict)
    """Each link's path and where it points."""
    skills: dict[str, str] = msgspec.field(default_factory=dict)
    folders: list[str] = msgspec.field(default_factory=list)
    made_settings: bool = False
    backup: str | None = None
    """A copy of `settings.json` from before any hook of ours was in it."""


def _path() -> str:
    return paths.jobs("install", "manifest.json")


def locked() -> AbstractContextManager[None]:
    return files.locked(paths.jobs("install", "lock"))


def load() -> Manifest:
    return store.load(_path(), Manifest) or Manifest()


def save(manifest: Manifest) -> None:
    if manifest == Manifest():
        files.remove(_path())
    elif manifest != load():
        store.save(_path(), manifest)
