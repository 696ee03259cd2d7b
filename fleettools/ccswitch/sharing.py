"""An account's folder: links to everything in `~/.claude`, but for what makes it that account."""

from __future__ import annotations

import os
import re
import shutil
from contextlib import suppress

from fleettools.ccswitch import state_file
from fleettools.core import files, paths
from fleettools.records import accounts

# `backups` holds copies of `.claude.json`, and so of an identity.
_OWN = r"ccswitch|backups|\.(claude\.json|credentials|oauth_refresh|fleet-kind).*|.*\.(lock|tmp).*"
# Claude Code makes these when it first needs them, which must not be inside one account.
_FOLDERS = """agents cache commands debug file-history ide jobs paste-cache plans plugins projects
    session-env sessions shell-snapshots skills tasks teams telemetry todos""".split()
_FILES = ("CLAUDE.md", "history.jsonl", "keybindings.json", "settings.json")


def prepare(name: str) -> list[str]:
    """Bring an account up to date with the person's own set-up. Returns what it cannot share."""
    with files.locked(paths.jobs("ccswitch", "sharing.lock")):
        apart = [] if name == accounts.DEFAULT else _link(name)
        state_file.merge_into(name)
    return apart


def unshared(name: str) -> list[str]:
    """What the account has of its own that should be everybody's."""
    own = (entry for entry in files.names(accounts.folder(name)) if not re.fullmatch(_OWN, entry))
    return sorted(entry for entry in own if not os.path.islink(accounts.folder(name, entry)))


def _link(name: str) -> list[str]:
    for folder in (accounts.folder(name), *map(paths.home, _FOLDERS)):
        files.make_folder(folder)
    for entry in unshared(name):
        _hand_over(accounts.folder(name, entry), paths.home(entry))
    with files.trying("link into", accounts.folder(name)):
        for entry in {*files.names(paths.home()), *_FILES} - {*files.names(accounts.folder(name))}:
            if not re.fullmatch(_OWN, entry):
                with suppress(FileExistsError):
                    os.symlink(paths.home(entry), accounts.folder(name, entry))
    return unshared(name)


def _hand_over(own: str, shared: str) -> None:
    """Move what Claude Code made inside one account to where all see it. Nothing is overwritten."""
    with suppress(OSError):  # it stays, and is reported
        if not os.path.lexists(shared):
            shutil.move(own, shared)
        elif os.path.isdir(own) and os.path.isdir(shared):
            for entry in os.listdir(own):
                _hand_over(os.path.join(own, entry), os.path.join(shared, entry))
            os.rmdir(own)
