"""Our entries in Claude Code's `settings.json`. Everything else in that file is the person's."""

from __future__ import annotations

import copy
import json
import os
import re
import shlex
import time
from typing import Any

import msgspec

from fleettools.core import files, paths, programs, words
from fleettools.core.verdict import CouldNotLook
from fleettools.install import status_line
from fleettools.install.change import Change
from fleettools.install.manifest import Manifest

Json = dict[str, Any]
BACKUP = "settings.json.before-fleet-"
BACKUPS_KEPT = 5
# Whatever happens to the program, deletion included, the session goes on undisturbed.
_GUARD = " 2>/dev/null || true"
# Before 2.1.213 Claude Code does not say who it is, but it is the shell's parent.
_PID = "CLAUDE_PID=${CLAUDE_PID:-$PPID} "


def wire(manifest: Manifest, *, with_status_line: bool) -> list[Change]:
    content, current = _read()
    wanted = copy.deepcopy(current)
    registrations = json.loads(files.read(paths.shipped("canon", "hooks.json")) or b"")
    program = shlex.quote(programs.ours("fleet-hook"))
    ours = {"type": "command", "command": _PID + program + _GUARD}
    events = wanted.setdefault("hooks", {})
    for event in [*registrations, *(event for event in events if event not in registrations)]:
        registration = dict(registrations.get(event, {}))
        matcher = {key: registration.pop(key) for key in registration.keys() & {"matcher"}}
        due = [matcher | {"hooks": [ours | registration]}] if event in registrations else []
        groups = events.get(event, [])
        present = [group | {"hooks": _ours_in([group])} for group in groups if _ours_in([group])]
        if present != due:
            events[event] = _without_ours(groups) + due
    parts = [] if wanted == current else [f"hooks for {', '.join(registrations)}"]
    if with_status_line or status_line.is_ours(current):
        parts += [] if status_line.added(wanted) == wanted else ["our status line"]
        wanted = status_line.added(wanted)
    if not parts:
        return []

    def apply() -> None:
        backup = _back_up(content, manifest)
        if not _ours_in(*current.get("hooks", {}).values()):
            manifest.made_settings, manifest.backup = content is None, backup
        _write(wanted)

    backed_up = "" if content is None else f", after copying it to {BACKUP}DATE"
    return [Change(f"add {' and '.join(parts)} to {_shown()}{backed_up}", apply)]


def unwire(manifest: Manifest) -> list[Change]:
    content, current = _read()
    if (wanted := status_line.removed(_unwired(current))) == current:
        return []

    def apply() -> None:
        original = files.read(manifest.backup) if manifest.backup else None
        if original is not None and _meaning(_parse(original, "its backup")) == _meaning(wanted):
            files.replace(_path(), original)  # nothing else has changed, so its layout returns too
        elif manifest.made_settings and not wanted:
            files.remove(os.path.realpath(_path()))
        else:
            _back_up(content, manifest)
            _write(wanted)
        manifest.made_settings, manifest.backup = False, None

    return [Change(f"remove what is ours from {_shown()}", apply)]


def notes() -> list[str]:
    if _read()[1].get("disableAllHooks"):
        return [f"disableAllHooks is set in {_shown()}, so sessions cannot be followed by hooks."]
    return []


def _is_ours(hook: Json) -> bool:
    return bool(re.fullmatch(f".*/fleet-hook'?{re.escape(_GUARD)}", str(hook.get("command"))))


def _without_ours(groups: list[Json]) -> list[Json]:
    kept = []
    for group in groups:
        hooks = group.get("hooks", [])
        foreign = [hook for hook in hooks if not _is_ours(hook)]
        if foreign == hooks:
            kept.append(group)
        elif foreign:
            kept.append(group | {"hooks": foreign})
    return kept


def _ours_in(*events: list[Json]) -> list[Json]:
    groups = (group for groups in events for group in groups)
    return [hook for group in groups for hook in group.get("hooks", []) if _is_ours(hook)]


def _unwired(document: Json) -> Json:
    """The document without our hooks, and without the containers that only they filled."""
    if not _ours_in(*(events := document.get("hooks", {})).values()):
        return document
    left = {name: _without_ours(groups) for name, groups in events.items()}
    left = {name: groups for name, groups in left.items() if groups or not events[name]}
    return {
        key: left if key == "hooks" else v for key, v in document.items() if key != "hooks" or left
    }


def _meaning(document: Json) -> Json:
    """The same for two documents that differ only in hook containers that are empty."""
    return document | {"hooks": {k: v for k, v in document.get("hooks", {}).items() if v}}


def _path() -> str:
    return paths.home("settings.json")


def _shown() -> str:
    return words.short_path(_path())


def _read() -> tuple[bytes | None, Json]:
    content = files.read(_path())
    return content, _parse(content or b"", _path())


def _parse(content: bytes, source: str) -> Json:
    try:
        document: Json = json.loads(files.decode(content, source).strip() or "{}")
        hooks = msgspec.convert(document, Json).get("hooks", {})
        for groups in msgspec.convert(hooks, dict[str, list[Json]]).values():
            for group in groups:
                msgspec.convert(group.get("hooks", []), list[Json])
    except ValueError as error:
        raise CouldNotLook(f"cannot understand {source}, so it is unchanged: {error}") from error
    return document


def _write(document: Json) -> None:
    text = json.dumps(document, indent=2, ensure_ascii=False) + "\n"
    files.replace(_path(), text.encode(errors="backslashreplace"))


def _back_up(content: bytes | None, manifest: Manifest) -> str | None:
    """Beside the file and not under `jobs/`, because settings can hold secrets."""
    if content is None:
        return None
    older = sorted(
        paths.home(name) for name in files.names(paths.home()) if name.startswith(BACKUP)
    )
    path = paths.home(f"{BACKUP}{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}")
    files.replace(path, content)
    for stale in older[: 1 - BACKUPS_KEPT]:
        if stale != manifest.backup:
            files.remove(stale)
    return path
