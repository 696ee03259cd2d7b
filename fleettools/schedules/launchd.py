"""The jobs as launch agents."""

from __future__ import annotations

import os
import plistlib
from collections.abc import Mapping, Sequence

from fleettools.core import clock, programs
from fleettools.core.verdict import CouldNotLook
from fleettools.records.schedule import Loaded
from fleettools.schedules.jobs import Job

NAME = "launchd"
TIMEOUT = 20


def usable() -> bool:
    """Over ssh, with nobody logged in at the screen, there is no domain to load into."""
    return programs.on_a_mac() and programs.succeeds("launchctl", "print", _domain())


def render(wanted: Sequence[Job], env: Mapping[str, str]) -> dict[str, bytes]:
    folder = os.path.expanduser("~/Library/LaunchAgents")
    return {f"{folder}/{job.label}.plist": _plist(job, env) for job in wanted}


def _plist(job: Job, env: Mapping[str, str]) -> bytes:
    return plistlib.dumps(
        {
            "Label": job.label,
            "ProgramArguments": job.wrapped,
            "EnvironmentVariables": dict(env),
            "StartInterval": int(job.every),
            "RunAtLoad": True,
            # A tmux server that the job starts must outlive it.
            "AbandonProcessGroup": True,
            # Background would starve under load, which is when these jobs matter.
            "ProcessType": "Standard",
        }
    )


def load(loaded: Loaded) -> None:
    for path in loaded.files:
        _unload(path)  # what an earlier installation may have left
        programs.run("launchctl", "bootstrap", _domain(), path, timeout=TIMEOUT)


def unload(loaded: Loaded) -> None:
    for path in loaded.files:
        _unload(path)


def is_loaded(loaded: Loaded) -> bool:
    return all(map(_is_loaded, loaded.files))


def notes() -> list[str]:
    private = tuple(os.path.expanduser(f"~/{x}/") for x in ("Desktop", "Documents", "Downloads"))
    if not (program := programs.ours("fleet")).startswith(private):
        return []
    return [f"macOS may keep launchd's jobs from reading {program}; install it somewhere else."]


def _unload(path: str) -> None:
    if _is_loaded(path):
        # It can report an error while the job is still on its way out.
        programs.succeeds("launchctl", "bootout", _service(path))
        if all(_is_loaded(path) for _ in clock.ticks(TIMEOUT, every=0.1)):
            raise CouldNotLook(f"launchd has not unloaded {_service(path)}")


def _is_loaded(path: str) -> bool:
    return programs.succeeds("launchctl", "print", _service(path))


def _domain() -> str:
    return f"gui/{os.getuid()}"


def _service(path: str) -> str:
    return f"{_domain()}/{os.path.basename(path).removesuffix('.plist')}"
