"""The jobs as systemd user units: a timer and a service each."""

from __future__ import annotations

import getpass
import json
import os
from collections.abc import Mapping, Sequence

from fleettools.core import programs
from fleettools.records.schedule import Loaded
from fleettools.schedules.jobs import Job

NAME = "systemd"
TIMEOUT = 30

_SERVICE = """\
[Unit]
Description=fleettools: {command}

[Service]
Type=oneshot
ExecStart={start}
Environment={env}
TimeoutStartSec={limit:.0f}
# A tmux server that the job starts must outlive it.
KillMode=process
"""
_TIMER = """\
[Unit]
Description=fleettools: {command}

[Timer]
OnActiveSec=1
OnUnitActiveSec={every:.0f}
AccuracySec=1

[Install]
WantedBy=timers.target
"""


def usable() -> bool:
    return not programs.on_a_mac() and programs.succeeds("systemctl", "--user", "show-environment")


def render(wanted: Sequence[Job], env: Mapping[str, str]) -> dict[str, bytes]:
    config = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    units = {}
    for job in wanted:
        values = {
            "command": " ".join(job.command),
            "start": _command_line(job.wrapped),
            "env": " ".join(_quoted(f"{name}={value}") for name, value in env.items()),
            "limit": job.limit + 15,
            "every": job.every,
        }
        for kind, template in (("service", _SERVICE), ("timer", _TIMER)):
            units[f"{config}/systemd/user/{job.label}.{kind}"] = template.format(**values).encode()
    return units


def load(loaded: Loaded) -> None:
    _systemctl("daemon-reload")
    _systemctl("enable", "--now", *_units(loaded, ".timer"))


def unload(loaded: Loaded) -> None:
    if timers := _units(loaded, ".timer"):
        _systemctl("disable", "--now", *timers)
        _systemctl("stop", *_units(loaded, ".service"))


def is_loaded(loaded: Loaded) -> bool:
    if not (timers := _units(loaded, ".timer")):
        return False
    asked = ("systemctl", "--user", "is-active", *timers)
    return set(programs.run(*asked, timeout=TIMEOUT, fine=(0, 3, 4)).split()) == {"active"}


def notes() -> list[str]:
    if os.path.exists(f"/var/lib/systemd/linger/{getpass.getuser()}"):
        return []
    return ["systemd stops your jobs when you log out. To keep them: loginctl enable-linger"]


def _units(loaded: Loaded, kind: str) -> list[str]:
    there = filter(os.path.exists, loaded.files)
    return [os.path.basename(path) for path in there if path.endswith(kind)]


def _command_line(words: list[str]) -> str:
    """A program's own path can hold no quote, and in arguments `$` is expanded."""
    if {*"'\"\\"} & {*words[0]}:
        words = ["/bin/sh", "-c", 'exec "$@"', "-", *words]
    return " ".join(map(_quoted, [words[0], *(word.replace("$", "$$") for word in words[1:])]))


def _quoted(word: str) -> str:
    return json.dumps(word, ensure_ascii=False).replace("%", "%%")


def _systemctl(*arguments: str) -> None:
    programs.run("systemctl", "--user", *arguments, timeout=TIMEOUT)
