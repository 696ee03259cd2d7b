"""Whether one commit may be merged. It is pure, and never asks how long anything took."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from enum import StrEnum
from typing import NamedTuple

from fleettools.core import words
from fleettools.github import stubs
from fleettools.github.policy import Policy
from fleettools.observe.github import checks, pulls
from fleettools.observe.github.checks import Check, Outcome
from fleettools.observe.github.pulls import Pull, Review


class State(StrEnum):
    """The gravest first."""

    MISSING = "missing"
    PENDING = "pending"
    ELIGIBLE = "eligible"


class Point(NamedTuple):
    state: State
    text: str


def overall(points: list[Point]) -> State:
    return next(state for state in State if any(point.state is state for point in points))


def weigh(
    pull: Pull,
    reported: list[Check],
    reviews: list[Review],
    policy: Policy,
    changed: Callable[[], list[str]],
) -> list[Point]:
    """`changed` gives the paths in its diff, which matter only where a stub stands alone."""
    points = [*_of_the_pull(pull, policy), *_of_the_reviews(pull, reviews, policy)]
    points += [_of_a_check(name, reported, policy, changed) for name in policy.checks]
    if not policy.checks:
        why = f"{pull.base.ref} requires no check, and none passing is no evidence"
        points.append(Point(State.MISSING, f"{why}; protect it, or set github.lanes"))
    if overall(points) is State.ELIGIBLE and pull.mergeable_state in ("blocked", "behind"):
        # An admin's login would get past these.
        points.append(Point(State.MISSING, f"GitHub says that it is {pull.mergeable_state}"))
    return points


def _of_the_pull(pull: Pull, policy: Policy) -> Iterator[Point]:
    for label in pull.labels:
        if words.matches(label.name, policy.rules.hold_labels):
            yield Point(State.MISSING, f"it is held by the label {label.name}")
    if pull.draft:
        yield Point(State.MISSING, "it is a draft")
    if pull.mergeable is None:
        yield Point(State.PENDING, "GitHub has yet to say whether it merges cleanly")
    elif not pull.mergeable:
        yield Point(State.MISSING, f"it conflicts with {pull.base.ref}")


def _of_the_reviews(pull: Pull, reviews: list[Review], policy: Policy) -> Iterator[Point]:
    last_words = pulls.verdicts(reviews)
    if any(review.state == pulls.CHANGES_REQUESTED for review in last_words):
        yield Point(State.MISSING, "a reviewer has asked for changes")
    approving = [review for review in last_words if review.state == pulls.APPROVED]
    current = sum(review.commit_id == pull.head.sha for review in approving)
    needed = max(policy.approvals, 1 if approving else 0)
    text = f"this head has {current} of {words.count(needed, 'approval')}"
    if current < needed:
        older = len(approving) - current
        yield Point(State.MISSING, text + f"; {older} more for an older head" * bool(older))
    elif needed:
        yield Point(State.ELIGIBLE, text)


def _of_a_check(
    name: str, reported: list[Check], policy: Policy, changed: Callable[[], list[str]]
) -> Point:
    required = policy.checks[name]
    named = [each for each in reported if each.name == name and each.kind != checks.WORKFLOW]
    doubts = [(each, stubs.doubt(each, reported, policy)) for each in named]
    real = [each for each, doubt in doubts if not doubt]
    if red := [each for each in named if each.outcome.is_red]:
        return Point(State.MISSING, f"{red[0]} {red[0].outcome}")
    passed = [each for each in real if each.outcome is Outcome.PASSED]
    newer = [each for each in reported if any(_is_newer(each, one) for one in passed)]
    if red := [each for each in newer if each.outcome.is_red]:
        return Point(
            State.MISSING, f"{name} is from an older run; in the latest, {red[0]} {red[0].outcome}"
        )
    # A job that needs another has no check until that ends, so any workflow may yet report.
    awaited = [
        each
        for each in (real + newer if passed and required.lane else reported)
        if each.outcome is Outcome.RUNNING
        and (not passed or each.kind == checks.WORKFLOW or each.name == name)
    ]
    if awaited or not reported:
        why = f"{awaited[0]} is running" if awaited else "nothing has reported on this commit"
        return Point(State.PENDING, f"{name}: {why}")
    if passed:
        return Point(State.ELIGIBLE, f"{passed[0]} passed")
    if not (doubted := [pair for pair in doubts if pair[0].outcome is Outcome.PASSED]):
        return Point(
            State.MISSING, f"{named[0]} was skipped" if named else f"{name} never reported"
        )
    stub, doubt = doubted[0]
    code = [path for path in changed() if not words.matches(path, policy.rules.docs)]
    if code or not changed():
        diff = f"changes {words.some(code, 3)}" if code else "is empty"
        remedy = "if it is the real lane, a person says so in github.lanes"
        return Point(
            State.MISSING, f"{stub} is a stub, since {doubt}, and the diff {diff}; {remedy}"
        )
    return Point(State.ELIGIBLE, f"{stub} is a stub, which will do for a diff of docs alone")


def _is_newer(check: Check, than: Check) -> bool:
    return bool(
        check.run and than.run and check.producer == than.producer and check.run.id > than.run.id
    )
