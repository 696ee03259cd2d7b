"""Looking at the pull requests that may have news, and telling each piece of it once."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice
from typing import TypeVar

from fleettools.act import wakes
from fleettools.core import alerts, clock, files, gh, store, words
from fleettools.core.github_names import PullName
from fleettools.core.incidents import Finding
from fleettools.core.log import log
from fleettools.core.verdict import CouldNotLook
from fleettools.github.subscriptions import audience, events, record
from fleettools.github.subscriptions.events import Event, Reading
from fleettools.github.subscriptions.record import TOOL, Subscription
from fleettools.observe.github import pulls
from fleettools.records import post
from fleettools.records.post import Letter

T = TypeVar("T")

LIVELY_FOR = 180
"""Seconds after a change for which more is expected, such as the checks of a new head."""
LOOK_ANYWAY_AFTER = 600
"""A conflict, or a check that is run again, changes nothing in the list of pull requests."""
MOST_LINES = 20


def is_due(subscription: Subscription, listed: dict[int, float]) -> bool:
    """`listed` says when the repository's latest changed pull requests were, a page of them."""
    seen = subscription.seen
    if subscription.number in listed:
        has_changed = listed[subscription.number] != seen.updated_at
    else:  # so many may have changed since the look that this one is past the page
        has_changed = min(listed.values(), default=seen.at) >= seen.at - LIVELY_FOR
    return (
        has_changed
        or bool(subscription.problem or subscription.is_over)
        or not seen.is_settled
        or clock.within(LIVELY_FOR, subscription.changed_at)
        or not clock.within(LOOK_ANYWAY_AFTER, seen.at)
    )


class Sweep:
    def __init__(self) -> None:
        self.looked: list[PullName] = []
        self.told: list[str] = []
        self.problems: list[str] = []
        self.limit: gh.RateLimited | None = None

    def everything(self) -> None:
        subscriptions, self.problems = record.load_all()
        by_repo: dict[str, list[Subscription]] = {}
        sessions = audience.Audience()
        for each in subscriptions:
            try:
                wakes.release(each.sending)
                if sessions.has_left_for_good(audience.listener(each)):
                    self._end(each)
                    continue
            except CouldNotLook as error:
                self.problems.append(str(error))
            by_repo.setdefault(each.repo, []).append(each)
        with gh.pool() as pool:
            due = [each for some in pool.map(self._due, by_repo.values()) for each in some]
        self.look_at(due)
        self.problems = [*dict.fromkeys(self.problems)]
        log(TOOL, f"POLL {self}{''.join(f'; COULD NOT LOOK {x}' for x in self.problems[:3])}")
        text = "Pull requests cannot be watched: {}; see fleet github review-sub list"
        trouble = [Finding("", alerts.line(text.format(x)), after=1800) for x in self.problems[:1]]
        if alerts.report({TOOL: trouble}):
            alerts.send()

    def look_at(self, subscriptions: Iterable[Subscription]) -> None:
        by_pull: dict[PullName, list[Subscription]] = {}
        for each in sorted(subscriptions, key=lambda each: each.seen.at):
            by_pull.setdefault(each.pull, []).append(each)
        with gh.pool() as pool:
            list(pool.map(self._look, by_pull.values()))

    def __str__(self) -> str:
        looked = words.count(len(self.looked), "pull request")
        return f"looked at {looked}, and sent {words.count(len(self.told), 'wake')}"

    def _due(self, subscriptions: list[Subscription]) -> list[Subscription]:
        def latest() -> dict[int, float]:
            page = islice(pulls.latest_first(subscriptions[0].repo), gh.PAGE)
            return {pull.number: pull.updated_at.timestamp() for pull in page}

        listed = self._asking(latest, subscriptions)
        return [] if listed is None else [each for each in subscriptions if is_due(each, listed)]

    def _look(self, subscriptions: list[Subscription]) -> None:
        if reading := self._asking(lambda: events.read(subscriptions[0].pull), subscriptions):
            self.looked.append(subscriptions[0].pull)
            for each in subscriptions:
                try:
                    self._take(each.path, reading)
                except CouldNotLook as error:
                    self.problems.append(str(error))

    def _asking(self, ask: Callable[[], T], subscriptions: list[Subscription]) -> T | None:
        try:
            if self.limit:
                raise self.limit
            return ask()
        except CouldNotLook as error:
            self.limit = error if isinstance(error, gh.RateLimited) else self.limit
            self.problems.append(str(error))
            for each in subscriptions:
                with suppress(CouldNotLook), record.locked():
                    if (current := record.load(each.path)) and current.problem != str(error):
                        current.problem = str(error)
                        store.save(each.path, current)
            return None

    def _take(self, path: str, reading: Reading) -> None:
        with record.locked():
            if not (subscription := record.load(path)):
                return
            wakes.release(subscription.sending)
            if news := [event for event in reading.events if event.key not in subscription.told]:
                subscription.sending = post.stage(_letter(subscription, news))
                subscription.told += [event.key for event in news]
            before, subscription.seen, subscription.problem = subscription.seen, reading.seen, None
            if (before.head, before.updated_at) != (reading.seen.head, reading.seen.updated_at):
                subscription.changed_at = time.time()
            subscription.is_over = reading.standing != "open"
            store.save(path, subscription)
            wakes.release(subscription.sending)
            if subscription.is_over:
                files.remove(path)
        if news:
            self.told.append(str(subscription.pull))
            log(TOOL, f"TOLD {subscription.sid} of {', '.join(map(str, news))}")

    def _end(self, subscription: Subscription) -> None:
        with record.locked():
            files.remove(subscription.path)
        log(TOOL, f"ENDED {subscription.pull} for {subscription.sid}, whose task is closed")


def _letter(subscription: Subscription, news: list[Event]) -> Letter:
    whom = audience.listener(subscription)
    lanes = f", for your lane {', '.join(subscription.lanes)}" if subscription.lanes else ""
    # The last is kept, since that is where the end of the pull request is.
    shown = news if len(news) <= MOST_LINES else [*news[: MOST_LINES - 1], news[-1]]
    more = [f"and {len(news) - len(shown)} more"] if shown != news else []
    lines = [f"News of the pull request {subscription.pull}{lanes}:", *map(str, shown), *more]
    return Letter(
        thread=whom.thread,
        key=f"pr-{time.time_ns()}",
        sid=whom.sid,
        text="\n".join(lines),
        sender="fleet github review-sub",
        wake=True,
    )
