"""The skills that sessions are taught: ours, and over those the person's own. Each is a link."""

from __future__ import annotations

import os

from fleettools.core import files, paths, settings, words
from fleettools.core.verdict import CouldNotLook
from fleettools.install.change import Change
from fleettools.install.manifest import Manifest


def _wanted() -> dict[str, str]:
    found: dict[str, str] = {}
    own = [
        os.path.abspath(os.path.expanduser(each)) for each in settings.load(settings.Doctrine).canon
    ]
    for canon in (paths.shipped("canon"), *own):
        if not os.path.isdir(folder := os.path.join(canon, "skills")):
            raise CouldNotLook(f"doctrine.canon names {canon}, which has no folder skills")
        names = (
            name for name in files.names(folder) if os.path.isfile(f"{folder}/{name}/SKILL.md")
        )
        found |= {paths.home("skills", name): f"{folder}/{name}" for name in names}
    return found


def _ours(manifest: Manifest) -> dict[str, str]:
    return {
        p: target
        for p, target in manifest.skills.items()
        if os.path.islink(p) and os.readlink(p) == target
    }


def link(manifest: Manifest) -> list[Change]:
    ours = _ours(manifest)
    wanted = {
        path: target
        for path, target in _wanted().items()
        if path in ours or not os.path.exists(path)
    }
    return _become(manifest, ours, wanted, "link")


def unlink(manifest: Manifest) -> list[Change]:
    return _become(manifest, _ours(manifest), {}, "unlink")


def _become(
    manifest: Manifest, ours: dict[str, str], wanted: dict[str, str], verb: str
) -> list[Change]:
    changed = sorted(
        path for path in ours.keys() | wanted.keys() if ours.get(path) != wanted.get(path)
    )

    def apply() -> None:
        files.make_folder(paths.home("skills"))
        for path in changed:
            files.remove(path)
            manifest.skills.pop(path, None)
            if path in wanted:
                with files.trying("link", path):
                    os.symlink(wanted[path], path)
                manifest.skills[path] = wanted[path]

    names = ", ".join(map(os.path.basename, changed))
    return [Change(f"{verb} the skills {names}", apply)] if changed else []


def notes() -> list[str]:
    return [
        f"{words.short_path(path)} is a skill of your own, and stays."
        for path in _wanted()
        if os.path.lexists(path) and not os.path.islink(path)
    ]
