"""What a live session says of itself. Claude Code's roster file is the model for every agent's."""

from __future__ import annotations

import sys
import time

import msgspec

from fleettools.core import files, store
from fleettools.core.process import Process
from fleettools.core.verdict import CouldNotLook

CLOCK_SLACK = 5


class Entry(msgspec.Struct, rename="camel"):
    """Times are in milliseconds."""

    session_id: str
    cwd: str
    started_at: float
    proc_start: str | None = None
    pid_domain: str | None = None
    version: str | None = None
    kind: str = "interactive"
    entrypoint: str = "cli"
    name: str | None = None
    name_source: str | None = None
    status: str | None = None
    waiting_for: str | None = None
    status_updated_at: float | None = None
    messaging_socket_path: str | None = None
    job_id: str | None = None
    spare: bool = False
    follows: list[str] = []
    """The UUIDs that this conversation carries on from, for an agent with no hook to say so."""

    @property
    def status_since(self) -> float:
        return (self.status_updated_at or self.started_at) / 1000

    def describes(self, running: Process) -> bool:
        """False when the file outlived its process and another program now has the pid."""
        if sys.platform == "linux" and self.proc_start and self.proc_start.isdigit():
            return self.proc_start == running.start
        return running.started_at <= self.started_at / 1000 + CLOCK_SLACK


def load(path: str, *, patient: bool = True) -> Entry | None:
    if (content := files.read(path)) is None:
        return None
    try:
        return store.parse(content, Entry, path)
    except CouldNotLook:
        if not patient:
            raise
        time.sleep(0.02)  # it may have been caught half written
        return load(path, patient=False)
