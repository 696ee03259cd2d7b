"""Whether a job is loaded: one of ours by its name, or the person's own by its label."""

from __future__ import annotations

import os
import re

import msgspec

from fleettools.core import programs
from fleettools.core.verdict import CouldNotLook
from fleettools.records import schedule
from fleettools.schedules import jobs

TIMEOUT = 10


def trouble_with(label: str) -> str | None:
    ours = next((job for job in jobs.every_job() if label in (job.name, job.label)), None)
    if not ours:
        if not re.fullmatch(r"\w[\w.@:-]*", label):
            raise CouldNotLook(f"{label!r} is not the label of a job")
        return _in_launchd(label) if programs.on_a_mac() else _in_systemd(label)
    if not (loaded := schedule.loaded()) or ours.name not in loaded.jobs:
        return "it is not loaded; run fleet up"
    if loaded.manager == schedule.BUILT_IN:
        return None if schedule.DAEMON.running() else "the scheduler is not running; run fleet up"
    from fleettools.install.schedule import MANAGERS

    own = [
        path for path in loaded.files if os.path.splitext(os.path.basename(path))[0] == ours.label
    ]
    is_loaded = MANAGERS[loaded.manager].is_loaded(msgspec.structs.replace(loaded, files=own))
    return None if is_loaded else f"{loaded.manager} does not have it; run fleet up"


def _in_launchd(label: str) -> str | None:
    listing = programs.run("launchctl", "list", label, timeout=TIMEOUT, fine=(0, 113))
    if not listing.strip():
        return f"launchd does not have {label}"
    # It is a raw wait status, in which 256 is exit 1: a refusal, and so a healthy run.
    status = re.search(r'"LastExitStatus" = (-?\d+)', listing)
    failed = status and int(status[1]) not in (0, 256) and '"PID"' not in listing
    return f"{label} last ended with the status {status[1]}" if status and failed else None


def _in_systemd(label: str) -> str | None:
    unit = label if label.endswith((".timer", ".service")) else f"{label}.timer"
    asked = ("systemctl", "--user", "show", "--value", "--property=ActiveState", unit)
    state = programs.run(*asked, timeout=TIMEOUT).strip()
    return None if state in ("active", "activating", "reloading") else f"{unit} is {state}"
