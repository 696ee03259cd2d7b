"""Telling a check that did the work from one that only bears its name. It is pure."""

from __future__ import annotations

import re

from fleettools.core.words import matches
from fleettools.github.policy import Policy
from fleettools.observe.github import checks
from fleettools.observe.github.checks import Check, Outcome

# GitHub names a step that has no name after its action, or after the first line of its script.
_BUILT_IN = re.compile(r"Set up job|Complete job|Post .*|(Initialize|Stop) containers")
_NO_WORK = re.compile(
    r"(?i)^Run (echo\b(?!.*::group::).*|true|exit 0|:)$|^skip|^no .*(needed|required)"
    r"|^check ?out\b|^set ?up\b|actions/(checkout|setup-|cache)"
    r"|paths.filter|changed.files|^(detect|check for) changes"
)
_SUMS_UP = re.compile(r"(?i)exit 1|fail|result|needs")


def doubt(check: Check, reported: list[Check], policy: Policy) -> str | None:
    """Why its passing would not show that the work was done."""
    app_id, lane = policy.checks[check.name]
    producer, _, step = (lane or "").partition("#")
    if app_id and check.app_id not in (None, app_id):
        return "the branch requires it of another app"
    if lane and not matches(check.producer, [producer]):
        return f"its lane is {producer}"
    if check.outcome is Outcome.RUNNING and lane:
        return None
    if step:
        ran = any(x.conclusion == "success" and matches(x.name, [step]) for x in check.steps)
        return None if ran else f"its step {step} did not run"
    if re.search(r"(?i)\bskip", check.title) and not re.search(r"\d", check.title):
        return "it says that it skipped its work"
    if (
        check.steps
        and check.outcome is Outcome.PASSED
        and not _worked(check)
        and not _sums_up(check, reported)
    ):
        return "none of its steps did any work"
    if lane:
        return None
    if check.producer.startswith((checks.POSTED, checks.USER)):
        return "it was posted, and not run"
    # The check `docs` is the real work of docs.yml.
    globs = [glob for glob in policy.rules.stubs if not matches(check.name, [glob])]
    return "its producer is in github.stubs" if matches(check.producer, globs) else None


def _worked(check: Check) -> bool:
    ran = (step.name for step in check.steps if step.conclusion == "success")
    return any(not (_BUILT_IN.fullmatch(name) or _NO_WORK.search(name)) for name in ran)


def _sums_up(check: Check, reported: list[Check]) -> bool:
    """A job that stands for the others of its run, and whose steps run only if one has failed."""
    own = [step.name for step in check.steps if not _BUILT_IN.fullmatch(step.name)]
    others = [x for x in reported if x.run == check.run and x is not check]
    passed = any(map(_worked, others)) and all(x.outcome is Outcome.PASSED for x in others)
    return passed and any(map(_SUMS_UP.search, own))
