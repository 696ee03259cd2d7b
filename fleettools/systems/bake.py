"""`fleet-bake`: what held and what regressed over a week, and not only at this moment."""

from __future__ import annotations

import glob
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from fleettools.core import files, paths, store, words
from fleettools.core.command import command, dry_run, group
from fleettools.core.log import log, logged
from fleettools.core.verdict import Answer, CouldNotLook, Verdict
from fleettools.observe import headroom, sampler
from fleettools.records import host, schedule
from fleettools.systems import catalog, controls
from fleettools.systems.signals import State

TOOL = "fleet-bake"
HOUR, DAY = 3600, 86400
KEEP = 60 * 24
"""Ticks."""
HEALS_WITHIN = 600


class Tick(store.Record):
    at: float
    regressed: dict[str, list[str]]
    """By question. An empty list means that it was looked at, and held."""


class _Listing(store.Record):
    at: float
    sessions: list[dict[str, Any]]
    walls: list[dict[str, Any]] = []


def _danger(now: float) -> list[str]:
    if silence := sampler.silence(host.snapshot(), now):
        raise CouldNotLook(silence)
    recent = (sample.memory for sample in host.history() if now - sample.at <= 1.1 * HOUR)
    return ["a DANGER reading"] * any(
        headroom.judge(each)[0] is host.Level.DANGER for each in recent
    )


def _systems(now: float) -> list[str]:
    rows, problems = catalog.evaluate()
    return [
        f"{row.id} is {row.state}" + f": {row.reason}" * (row.state is not State.STALE)
        for row in rows
        if row.state not in (State.OK, State.OFF)
    ] + problems


def _walls(now: float) -> list[str]:
    """Those that outlast a whole 5-hour window, or the chance to move."""
    pulse = _fresh("pulse", now)
    stuck = [s for s in pulse.sessions if s["state"] == "walled" and now - s["since"] > 5 * HOUR]
    if (loaded := schedule.loaded()) and "ccswitch" in loaded.jobs:
        stuck += [
            w for w in _fresh("ccswitch", now).walls if w["to"] and now - w["since"] > HEALS_WITHIN
        ]
    return sorted({f"{each['sid']} stays walled" for each in stuck})


def _fresh(tool: str, now: float) -> _Listing:
    found = store.load(paths.jobs(tool, "snapshot.json"), _Listing)
    if not found or now - found.at > host.STALE_AFTER:
        raise CouldNotLook(f"there is no fresh snapshot from {tool}")
    return found


def _failed_controls(now: float) -> list[str]:
    run = controls.last()
    return [f"{name} fails" for name in run.named(controls.Outcome.FAILED)] if run else []


def _controls_ran(now: float) -> list[str]:
    run = controls.last()
    return [] if run and now - run.at <= 8 * DAY else ["no controls in 8 days"]


def _e2e_passed(now: float) -> list[str]:
    from fleettools.rehearsal.e2e import Pass

    kept = glob.glob(f"{glob.escape(paths.jobs('fleet-e2e'))}/last-pass-*.json")
    passes = filter(None, (store.load(path, Pass) for path in kept))
    return (
        [] if any(now - each.at <= 7 * DAY for each in passes) else ["no fleet-e2e pass in 7 days"]
    )


EACH_HOUR: dict[str, Callable[[float], list[str]]] = {
    "memory": _danger,
    "systems": _systems,
    "walls": _walls,
    "controls": _failed_controls,
}
# These look back over the week by themselves, so only their present answer counts.
AT_THE_END: dict[str, Callable[[float], list[str]]] = {
    "controls run": _controls_ran,
    "fleet-e2e": _e2e_passed,
}


def _ask(questions: dict[str, Callable[[float], list[str]]], now: float) -> dict[str, list[str]]:
    found = {}
    for name, ask in questions.items():
        try:
            found[name] = ask(now)
        except CouldNotLook as error:
            found[name] = [f"unreachable: {error}"]
    return found


def _path() -> str:
    return paths.jobs(TOOL, "ticks.jsonl")


@command(example="fleet-bake tick")
@dry_run
def tick(dry_run: bool) -> Answer:
    """Add one record, derived from the other tools' files. It exits 0 whatever it finds."""
    with logged(TOOL, "TICK"):
        now, loaded = time.time(), schedule.loaded()
        if loaded and now - loaded.at < 60:  # jobs that are loaded together also start together
            log(TOOL, "TICK skipped: the jobs have only just been loaded")
            return Answer("OK no record yet: the jobs were loaded under a minute ago")
        made = Tick(now, _ask(EACH_HOUR | AT_THE_END, now))
        if not dry_run:
            with files.locked(paths.jobs(TOOL, "lock")):
                store.append_line(_path(), made, KEEP)
    text = f"OK {words.count(sum(map(len, made.regressed.values())), 'regression')} in this tick"
    if not dry_run:
        log(TOOL, f"TICK {text}")
    lines = (f"  {name}: {words.some(found)}" for name, found in made.regressed.items() if found)
    return Answer("\n".join([text, *lines]), at=made.at, regressed=made.regressed)


@command(example="fleet-bake report")
def report() -> Answer:
    """Say what held and what regressed in the last week: exit 0 all held, 1 not, 2 no record."""
    now, week = time.time(), []
    seen = {name: Counter[str]() for name in (*EACH_HOUR, "the record")}
    for line in filter(bytes.strip, (files.read(_path()) or b"").splitlines()):
        try:
            if now - (each := store.decode(line, Tick, _path())).at <= 7 * DAY:
                week.append(each)
        except CouldNotLook as error:
            seen["the record"][str(error)] = 1
    if not week:
        raise CouldNotLook(
            f"{_path()} has no tick from the last week; run fleet up, or fleet-bake tick"
        )
    if now - week[-1].at > 4 * HOUR:
        seen["the record"][f"no tick for {words.duration(now - week[-1].at)}"] = 1
    for each in week:
        for name in EACH_HOUR:
            seen[name].update(each.regressed.get(name, ["it was not recorded"]))
    regressed = {
        name: [text + f" ({n} ticks)" * (n > 1) for text, n in found.items()]
        for name, found in seen.items()
    }
    regressed |= _ask(AT_THE_END, now)
    held = [name for name, found in regressed.items() if not found]
    regressed = {name: found for name, found in regressed.items() if found}
    verdict = Verdict.REFUSED if regressed else Verdict.OK
    span = f"{words.count(len(week), 'tick')} over {words.duration(now - week[0].at)}"
    lines = [f"{verdict.heading} {len(regressed)} regressed and {len(held)} held, in {span}"]
    lines += [f"  REGRESSED {name}: {words.some(found)}" for name, found in regressed.items()]
    lines += [f"  held: {name}" for name in held]
    return Answer(
        "\n".join(lines), verdict=verdict, ticks=len(week), regressed=regressed, held=held
    )


fleet_bake = group("fleet-bake", "Say what held and what regressed over a week.", report, tick)
