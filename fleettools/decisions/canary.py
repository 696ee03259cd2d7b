"""Whether each model could be reached, as far as that can be told without calling it."""

from __future__ import annotations

import os
import time

from fleettools.core import alerts, clock, paths, settings, store, words
from fleettools.core.incidents import Finding
from fleettools.core.log import log
from fleettools.core.verdict import Answer, CouldNotLook
from fleettools.decisions import models
from fleettools.decisions.ladder import Stance, Vote

TOOL = "decide"
REMEMBERED_FOR = 1800
TELL_AFTER = 900


class _LastCall(store.Record):
    at: float
    problem: str | None


def shown(model: str) -> str:
    """A command's arguments can hold a secret."""
    if not model.startswith("cmd:"):
        return model
    program = next((x for x in model[4:].split() if "=" not in x), "")
    return f"cmd:{os.path.basename(program)}"


def _path(model: str) -> str:
    return paths.jobs(TOOL, "last", f"{words.digest(model)}.json")


def note(model: str, vote: Vote) -> None:
    problem = vote.reason if vote.stance is Stance.UNREACHABLE else None
    store.save(_path(model), _LastCall(time.time(), problem))


def _problem(model: str) -> str | None:
    try:
        models.named(model).check()
        last = store.load(_path(model), _LastCall)
    except CouldNotLook as error:
        return str(error)
    if last and last.problem and clock.within(REMEMBERED_FOR, last.at):
        return f"{words.duration(time.time() - last.at)} ago: {last.problem}"
    return None


def look(rules: settings.Decide, *, dry_run: bool) -> Answer:
    found = [(shown(model), _problem(model)) for model in rules.models]
    state = ("OK", "DEGRADED", "DOWN")[sum(problem is not None for _, problem in found)]
    each = "; ".join(
        f"{name} {'cannot be reached: ' + x if x else 'is ready'}" for name, x in found
    )
    text = words.one_line(f"{state} {each}")
    notes = [] if rules.enabled else ["It is off until decide.enabled is set."]
    if not dry_run:
        log(TOOL, f"LADDER {text}")
        line = alerts.line(f"The deciding models are {state}; see fleet decide --canary")
        trouble = [Finding("", line, level=state == "DOWN", after=TELL_AFTER)]
        alerts.report({TOOL: trouble if rules.enabled and state != "OK" else []})
        notes += alerts.send()
    each_model = [{"model": name, "problem": problem} for name, problem in found]
    return Answer(text, notes=notes, state=state, models=each_model)
