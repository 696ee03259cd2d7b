"""How many pull requests stand, in few requests. A merged one is never asked about again."""

from __future__ import annotations

from collections.abc import Iterable
from enum import StrEnum

from fleettools.core import gh, github_names, paths, settings, store, words
from fleettools.core.github_names import PullName
from fleettools.core.verdict import CouldNotLook
from fleettools.observe.github import pulls
from fleettools.observe.github.pulls import Listed

LAG = 600
"""Seconds for which GitHub's list may be behind."""


class Standing(StrEnum):
    OPEN = "open"
    HELD = "held"
    """It is open, and has a hold label or asks somebody for a review."""
    MERGED = "merged"
    CLOSED = "closed"


class _Index(store.Record):
    horizon: float = 0
    """Nothing that changed before this, by GitHub's clock, is out of date here."""
    standings: dict[int, Standing] = {}


def of(names: Iterable[PullName]) -> tuple[dict[PullName, Standing], list[str]]:
    """One that could not be read is left out, and is among the problems."""
    wanted: dict[str, set[int]] = {}
    for name in names:
        wanted.setdefault(name.repo, set()).add(name.number)
    found, problems = dict[PullName, Standing](), list[str]()
    for repo, numbers in wanted.items():
        path = paths.jobs("github", "standings", f"{words.digest(github_names.host(), repo)}.json")
        with store.editing(path, _Index, expendable=True) as index:
            sure = _refresh(repo, numbers, index, problems)
        found |= {PullName(repo, number): sure[number] for number in numbers & sure.keys()}
    return found, problems


def _refresh(
    repo: str, numbers: set[int], index: _Index, problems: list[str]
) -> dict[int, Standing]:
    merged: dict[int, Standing] = {n: x for n, x in index.standings.items() if x is Standing.MERGED}
    if numbers <= merged.keys():
        return merged
    holds = settings.load(settings.Github).hold_labels

    def standing(pull: Listed) -> Standing:
        is_held = pull.requested_reviewers or any(words.matches(x.name, holds) for x in pull.labels)
        return Standing.HELD if is_held and pull.state == "open" else Standing(pull.standing)

    def ask(number: int) -> None:
        try:
            if not limit:
                index.standings[number] = standing(pulls.read(PullName(repo, number)))
        except CouldNotLook as error:
            problems.append(str(error))
            limit.extend([error] * isinstance(error, gh.RateLimited))

    known, horizon, limit = merged.copy(), index.horizon, list[CouldNotLook]()
    is_behind = bool(index.horizon)
    at_once = 1 if is_behind else min(len(numbers) // gh.PAGE, gh.MOST_PAGES // 2)
    try:
        for count, pull in enumerate(pulls.latest_first(repo, at_once=at_once), 1):
            known[pull.number], at = standing(pull), pull.updated_at.timestamp()
            horizon = max(horizon, at)
            if is_behind and at < index.horizon - LAG:
                known, is_behind = index.standings | known, False
            if count % gh.PAGE == 0:
                # Each further page must save more requests by number than the last had to.
                lacking, pages = len(numbers - known.keys()), count // gh.PAGE
                if lacking <= 2 * pages or pages == gh.MOST_PAGES:
                    break
    except CouldNotLook as error:
        problems.append(str(error))
        return merged
    index.standings, index.horizon = known, horizon
    with gh.pool() as pool:
        list(pool.map(ask, sorted(numbers - known.keys())))
    return index.standings
