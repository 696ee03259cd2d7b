"""The memory limits that Linux control groups put on this process, in version 1 or 2."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager

from fleettools.core import files
from fleettools.core.verdict import CouldNotLook

_LIMITS = {1: ("memory.limit_in_bytes",), 2: ("memory.max", "memory.high")}
_USAGE = {1: "memory.usage_in_bytes", 2: "memory.current"}
_RECLAIMABLE = {
    1: ("total_active_file", "total_inactive_file"),
    2: ("active_file", "inactive_file", "slab_reclaimable"),
}


class Group:
    def __init__(self, folder: str, version: int, limit: int) -> None:
        self.folder, self.version, self.limit = folder, version, limit

    def available(self) -> int:
        """Usage includes cached files, which the kernel drops before it kills anything."""
        with _understanding(self.folder):
            stat = dict(line.split() for line in self.read("memory.stat").splitlines())
            reclaimable = sum(int(stat.get(name, 0)) for name in _RECLAIMABLE[self.version])
            return max(0, self.limit - int(self.read(_USAGE[self.version])) + reclaimable)

    def read(self, name: str) -> str:
        return files.read_text(f"{self.folder}/{name}") or ""


def limited(below: int, root: str = "") -> Iterator[Group]:
    """Our group and its ancestors, where their limit is under `below` bytes."""
    # A group's name is any bytes but a newline.
    for line in filter(None, (files.read(f"{root}/proc/self/cgroup") or b"").split(b"\n")):
        with _understanding("/proc/self/cgroup"):
            _, controllers, path = os.fsdecode(line).split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        version, mount = (1, "/sys/fs/cgroup/memory") if controllers else (2, "/sys/fs/cgroup")
        parts = path.rstrip("/").split("/")
        # A container sees its own group at the mount's root, and none of the folders above it.
        for depth in range(len(parts), 0, -1):
            folder = root + mount + "/".join(parts[:depth])
            written = (files.read(os.path.join(folder, name)) for name in _LIMITS[version])
            with _understanding(folder):
                limit = min((int(w) for w in written if w and w.strip() != b"max"), default=below)
            if limit < below:
                yield Group(folder, version, limit)


@contextmanager
def _understanding(source: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise CouldNotLook(f"cannot understand a control group in {source}: {error}") from error
