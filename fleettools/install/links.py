"""From a clone, the tools' links in `~/.local/bin`. Nothing that is there is ever replaced."""

from __future__ import annotations

import os
from contextlib import suppress

from fleettools.cli import TOOLS
from fleettools.core import files, paths, words
from fleettools.install.change import Change
from fleettools.install.manifest import Manifest


def folder() -> str:
    return os.path.expanduser("~/.local/bin")


def _wanted() -> dict[str, str]:
    if not (clone := paths.checkout()):
        return {}  # an installer has put the tools on PATH
    return {os.path.join(folder(), name): os.path.join(clone, "bin", name) for name in TOOLS}


def _is_ours(link: str, manifest: Manifest) -> bool:
    return os.path.islink(link) and os.readlink(link) == manifest.links.get(link)


def link(manifest: Manifest) -> list[Change]:
    """Links that are missing, and those of ours that a moved clone has left dangling."""
    missing = {
        path: target
        for path, target in _wanted().items()
        if not os.path.lexists(path) or (_is_ours(path, manifest) and not os.path.exists(path))
    }

    def apply() -> None:
        with files.trying("link into", folder()):
            for needed in (os.path.dirname(folder()), folder()):
                if not os.path.isdir(needed):
                    os.mkdir(needed)
                    manifest.folders.append(needed)
            for path, target in missing.items():
                files.remove(path)
                os.symlink(target, path)
                manifest.links[path] = target

    return [Change(f"link {_names(missing)} into {_shown()}", apply)] if missing else []


def unlink(manifest: Manifest) -> list[Change]:
    ours = {path: target for path, target in manifest.links.items() if _is_ours(path, manifest)}

    def apply() -> None:
        for path in ours:
            files.remove(path)
        for made in reversed(manifest.folders):
            with suppress(OSError):  # something else is in it now
                os.rmdir(made)
        manifest.links, manifest.folders = {}, []

    return [Change(f"remove the links {_names(ours)} from {_shown()}", apply)] if ours else []


def notes() -> list[str]:
    found = [
        f"{words.short_path(path)} is something else, and stays; ours is {target}"
        for path, target in _wanted().items()
        if os.path.lexists(path) and os.path.realpath(path) != os.path.realpath(target)
    ]
    if _wanted() and os.path.realpath(folder()) not in map(os.path.realpath, os.get_exec_path()):
        line = 'export PATH="$HOME/.local/bin:$PATH"'
        found.append(f"{_shown()} is not on PATH. Add this to your shell's profile: {line}")
    return found


def _names(links: dict[str, str]) -> str:
    return ", ".join(map(os.path.basename, links))


def _shown() -> str:
    return words.short_path(folder())
