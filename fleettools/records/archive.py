"""Expired conversations, kept where Claude Code's clean-up of old transcripts does not look.

The files are hard links, so they take no room until Claude Code removes its own.
"""

from __future__ import annotations

import os
import time

from fleettools.core import files, paths
from fleettools.records.session import KEEP_ENDED


def folder(*parts: str) -> str:
    return paths.home("fleet-archive", *parts)  # transcripts hold secrets, so not under `jobs/`


def keep(transcript: str) -> None:
    project, name = os.path.split(transcript)
    sid = name.removesuffix(".jsonl")
    _mirror(project, folder(sid, os.path.basename(project)), sid)
    os.utime(folder(sid))


def transcript(sid: str) -> str | None:
    kept = (folder(sid, project, f"{sid}.jsonl") for project in files.names(folder(sid)))
    return next(filter(os.path.exists, kept), None)


def put_back(sid: str) -> None:
    """Call when Claude Code no longer has the transcript."""
    if kept := transcript(sid):
        project = os.path.dirname(kept)
        for path in _mirror(project, paths.home("projects", os.path.basename(project)), sid):
            os.utime(path)  # or the next clean-up takes it again


def prune() -> None:
    import shutil

    for sid in files.names(folder()):
        with files.trying("remove", folder(sid)):
            if time.time() - os.path.getmtime(folder(sid)) > KEEP_ENDED:
                shutil.rmtree(folder(sid))


def _mirror(source: str, target: str, sid: str) -> list[str]:
    """Link the transcript, and the folder of its sub-agents and tool results."""
    import shutil

    beside = os.walk(os.path.join(source, sid))
    wanted = [os.path.join(parent, name) for parent, _, names in beside for name in names]
    made = []
    for path in (*wanted, os.path.join(source, f"{sid}.jsonl")):
        made.append(copy := os.path.join(target, os.path.relpath(path, source)))
        files.make_folder(os.path.dirname(copy))
        staged = f"{copy}.tmp"
        with files.trying("keep a copy of", path):
            files.remove(staged)
            try:
                os.link(path, staged)
            except OSError:  # another file system, or one without hard links
                shutil.copy2(path, staged)
            os.replace(staged, copy)
            files.remove(staged)  # renaming one link onto another of the same file leaves both
    return made
