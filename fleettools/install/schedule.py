"""Loading the scheduled jobs, with whichever scheduler this machine has."""

from __future__ import annotations

import os
import pwd
import shutil
import time
from collections.abc import Mapping, Sequence
from typing import Protocol

from fleettools.core import files, paths, programs, settings
from fleettools.install.change import Change
from fleettools.records import schedule
from fleettools.records.schedule import Loaded
from fleettools.schedules import built_in, jobs, launchd, systemd
from fleettools.schedules.jobs import Job

_PASSED_ON = (
    "HOME",
    "CLAUDE_CONFIG_DIR",
    "TMUX_TMPDIR",
    "FLEET_PLATFORM",
    "GH_HOST",
    "GH_CONFIG_DIR",
    "CODEX_HOME",
)
_PROXIES = ("HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy")
_AUTHORITIES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")


class Manager(Protocol):
    NAME: str

    def render(self, wanted: Sequence[Job], env: Mapping[str, str]) -> dict[str, bytes]:
        """The files that it needs, by path."""

    def load(self, loaded: Loaded) -> None: ...

    def unload(self, loaded: Loaded) -> None: ...

    def is_loaded(self, loaded: Loaded) -> bool: ...


_ALL: tuple[Manager, ...] = (launchd, systemd, built_in)
MANAGERS = {manager.NAME: manager for manager in _ALL}


def own_home() -> bool:
    """launchd and systemd know the user and not HOME, so a throwaway HOME must stay out of them."""
    try:
        return os.path.samefile(os.path.expanduser("~"), pwd.getpwuid(os.getuid()).pw_dir)
    except (KeyError, OSError):
        return False


def _choose(before: Loaded | None) -> Manager | None:
    if (wanted := settings.load(settings.Schedule).manager) == "off":
        return None
    if wanted == "auto" and own_home():
        if launchd.usable():
            return launchd
        if systemd.usable():
            return systemd
        if before:  # a shell with no way to the service manager must not add a second scheduler
            return MANAGERS[before.manager]
    return built_in


def _environment(before: Loaded | None) -> dict[str, str]:
    """Another shell's PATH is no reason to reload, as long as the old one finds the same."""
    path = os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))
    old = before.env["PATH"] if before else ""
    if old and all(
        shutil.which(x, path=old) == shutil.which(x)
        for x in ("tmux", "claude", "gh", "codex", "pi")
    ):
        path = old
    wanted = {*_PASSED_ON, *_PROXIES, *_AUTHORITIES} - {*_proxies_with_a_password()}
    given = {name: os.environ[name] for name in sorted(wanted) if os.environ.get(name)}
    home = {} if paths.home() == paths.usual_home() else {"FLEET_HOME": paths.home()}
    return given | home | {"PATH": path}


def _proxies_with_a_password() -> list[str]:
    """What jobs are given is written to files, where no secret belongs."""
    return [name for name in _PROXIES if "@" in os.environ.get(name, "")]


def load() -> list[Change]:
    before = schedule.loaded()
    if not (manager := _choose(before)):
        return unload()
    wanted, env = jobs.turned_on(), _environment(before)
    rendered = manager.render(wanted, env)
    at, names = before.at if before else 0, [job.name for job in wanted]
    after = Loaded(manager.NAME, at, programs.ours("fleet"), env, names, [*rendered])
    unchanged = before == after and all(files.read(p) == text for p, text in rendered.items())
    if unchanged and manager.is_loaded(after):
        return []

    def apply() -> None:
        _unload(before)
        after.at = time.time()
        schedule.save(after)  # first, so that `fleet down` can undo a load that fails half way
        for path, content in rendered.items():
            files.replace(path, content)
        manager.load(after)

    return [Change(f"schedule {', '.join(after.jobs)} with {_named(after)}", apply)]


def follow_settings() -> list[Change]:
    """Once `fleet up` has loaded the jobs, turning a tool on or off takes effect at once."""
    before = schedule.loaded()
    return load() if before and before.jobs != [job.name for job in jobs.turned_on()] else []


def unload() -> list[Change]:
    if not (before := schedule.loaded()):
        return []
    return [Change(f"unload the jobs from {_named(before)}", lambda: _unload(before))]


def notes() -> list[str]:
    loaded = schedule.loaded()
    if not loaded or loaded.manager == built_in.NAME:
        return []
    unsent = [
        f"{name} holds a password, so the jobs that send alerts get it only from {loaded.manager}."
        for name in _proxies_with_a_password()
    ]
    return unsent + (systemd.notes() if loaded.manager == systemd.NAME else launchd.notes())


def _unload(loaded: Loaded | None) -> None:
    if not loaded:
        return
    # With a copy of somebody's files in another HOME, the jobs are still theirs.
    if loaded.manager == built_in.NAME or own_home():
        MANAGERS[loaded.manager].unload(loaded)
        for path in loaded.files:
            files.remove(path)
    schedule.save(None)


def _named(loaded: Loaded) -> str:
    return "the built-in scheduler" if loaded.manager == built_in.NAME else loaded.manager
