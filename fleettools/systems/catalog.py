"""The catalog of systems, and the state of each: the worst of its signals."""

from __future__ import annotations

import glob
import os
import tomllib
from collections import Counter

import msgspec

from fleettools.core import files, paths, process
from fleettools.core.verdict import CouldNotLook
from fleettools.records import schedule
from fleettools.systems import signals
from fleettools.systems.signals import Result, Scene, State

MOST_SYSTEMS = 2000


class System(msgspec.Struct):
    id: str
    title: str = ""
    signals: list[object] = []
    detail: str | None = None
    enabled: bool = True
    on_if: str | None = None
    """A glob. It is off while nothing matches."""
    job: str | None = None
    """One of ours. It is off while that is not scheduled."""
    told_by: str | None = None
    """The system that alerts when this one stops."""


class _Catalog(msgspec.Struct, forbid_unknown_fields=True):
    system: list[System] = []


class Row(msgspec.Struct):
    id: str
    title: str
    state: State
    reason: str
    detail: str | None
    told_by: str | None
    signals: list[dict[str, str]]


def evaluate(only: str | None = None) -> tuple[list[Row], list[str]]:
    """The worst first, and any problems. With `only`, of that catalog and not of the usual two."""
    found: dict[str, tuple[System, str]] = {}
    problems = []
    for path in (
        [only] if only else [paths.shipped("canon", "systems.toml"), paths.home("systems.toml")]
    ):
        try:
            found |= {system.id: (system, os.path.dirname(path)) for system in read(path)}
        except CouldNotLook as error:
            problems.append(str(error))
    order = {state: at for at, state in enumerate(State)}
    return sorted(
        (_row(*each) for each in found.values()), key=lambda row: order[row.state]
    ), problems


def read(path: str) -> list[System]:
    try:
        systems = msgspec.convert(
            tomllib.loads(files.read_text(path, files.MOST_BY_HAND) or ""), _Catalog
        ).system
    except ValueError as error:
        raise CouldNotLook(f"cannot understand {path}: {error}") from error
    if len(systems) > MOST_SYSTEMS:
        raise CouldNotLook(f"{path} has {len(systems):,} systems; the limit is {MOST_SYSTEMS:,}")
    if twice := [id_ for id_, n in Counter(system.id for system in systems).items() if n > 1]:
        raise CouldNotLook(f"{path} has the system {twice[0]} twice")
    return systems


def _row(system: System, folder: str) -> Row:
    scene = Scene(folder)
    detail = None
    try:
        detail = scene.path(system.detail) if system.detail else None
        results = _results(system, scene)
    except CouldNotLook as error:
        results = [Result(State.UNKNOWN, str(error))]
    state = next(state for state in State if any(each.state is state for each in results))
    reason = [each.text for each in results if each.state is state][-1]
    each = [{"state": result.state.value, "text": result.text} for result in results]
    return Row(system.id, system.title, state, reason, detail, system.told_by, each)


def _results(system: System, scene: Scene) -> list[Result]:
    loaded = schedule.loaded() if system.job else None
    unused = system.on_if and not next(glob.iglob(scene.path(system.on_if)), None)
    if not system.enabled or unused or (system.job and not (loaded and system.job in loaded.jobs)):
        return [Result(State.OFF, "it is not turned on")]
    if system.job and loaded:
        due_from, run = max(loaded.at, process.booted_at()), schedule.latest_run(system.job)
        scene = scene if run and run.at >= due_from else Scene(scene.folder, due_from)
    results = [signals.read(signal, scene) for signal in system.signals]
    return results or [Result(State.UNKNOWN, "it has no signal")]
