"""What has happened to a pull request, in our own words.

A title, a comment, a login and even a check's name are a stranger's text, so none is used.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import NamedTuple

from fleettools.core import words
from fleettools.core.github_names import PullName
from fleettools.github.subscriptions.record import Seen
from fleettools.observe.github import checks, pulls
from fleettools.observe.github.checks import Check, Outcome
from fleettools.observe.github.pulls import Pull, Review

_REVIEWS = {
    pulls.APPROVED: "a review approves",
    pulls.CHANGES_REQUESTED: "a review asks for changes",
    pulls.COMMENTED: "a review has comments",
}


class Event(NamedTuple):
    key: str
    what: str
    url: str

    def __str__(self) -> str:
        return f"{self.what}: {self.url}"


class Reading(NamedTuple):
    standing: str
    seen: Seen
    events: list[Event]


def read(name: PullName) -> Reading:
    began, pull = time.time(), pulls.read(name)
    reported = checks.at_a_glance(name.repo, pull.head.sha) if pull.state == "open" else []
    is_running = any(check.outcome is Outcome.RUNNING for check in reported)
    is_settled = not is_running and pull.mergeable is not None
    seen = Seen(began, pull.head.sha, pull.updated_at.timestamp(), is_settled)
    replies = pulls.own_replies(name, pull, reviews := pulls.reviews(name))
    reviews = [review for review in reviews if review.id not in replies]
    return Reading(pull.standing, seen, [*_events(name.url, pull, reviews, reported)])


def _events(url: str, pull: Pull, reviews: list[Review], reported: list[Check]) -> Iterator[Event]:
    for review in reviews:
        if review.state in _REVIEWS:
            what = _REVIEWS[review.state] + " (an older head)" * (review.commit_id != pull.head.sha)
            yield Event(f"review {review.id}", what, f"{url}#pullrequestreview-{review.id}")
    for check in reported:
        if check.outcome is Outcome.FAILED:
            own_page = f"/checks?check_run_id={check.id}" * (check.kind == checks.CHECK_RUN)
            # A status has a new id each time that it is posted.
            which = (
                words.digest(pull.head.sha, check.name) if check.kind == checks.STATUS else check.id
            )
            yield Event(f"{check.kind} {which}", "a check failed", url + own_page)
    if pull.state != "open":
        what = "it was merged" if pull.merged_at else "it was closed, and not merged"
        yield Event(pull.standing, f"{what}, which ends this subscription", url)
    elif pull.mergeable is False:
        yield Event(f"conflict {pull.head.sha}", "it conflicts with its base", url)
