"""The puller's digest: what it read, and what has changed. It holds no stranger's text."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import msgspec

from fleettools.core import clock, gh, github_names, paths, store, words
from fleettools.core.github_names import PullName
from fleettools.core.verdict import CouldNotLook
from fleettools.observe.github import checks, pulls
from fleettools.observe.github.checks import Outcome
from fleettools.observe.github.pulls import Listed
from fleettools.records import block as blocks

TOOL, BLOCKS = "puller", "blocks"
MOST_PULLS = 200
MOST_CHANGES = 200
READ_ANYWAY_AFTER = 1800


class Row(msgspec.Struct, kw_only=True):
    facts: dict[str, str]
    """A change in any of these is news."""
    see: str
    updated_at: float = 0
    read_at: float = 0


class Change(msgspec.Struct):
    at: float
    what: str
    text: str


class Source(msgspec.Struct):
    rows: dict[str, Row] | None = None
    """None if it has never been read."""
    problem: str | None = None
    """With this, the rows are from when it last could be read."""


class Digest(store.Record):
    at: float = 0
    sight: str = "DOWN"
    sources: dict[str, Source] = {}
    changes: list[Change] = []
    """Those of the last day. The ones since the look before are at `at`."""

    def take(self, found: dict[str, Source], ended: dict[str, str]) -> None:
        """`ended` says how each row that is no longer there came to its end."""
        self.at = time.time()
        news = []
        for name, source in found.items():
            before = self.sources.get(name, Source()).rows
            if source.rows is None:
                source.rows = before
            elif before is not None:
                news += [Change(self.at, *each) for each in _changes(before, source.rows, ended)]
        kept = [change for change in self.changes if self.at - change.at < 86400]
        self.sources, self.changes = found, (kept + news)[-max(MOST_CHANGES, len(news)) :]
        unread = sum(source.problem is not None for source in found.values())
        self.sight = "DOWN" if unread == len(found) else "PARTIAL" if unread else "OK"

    def lines(self) -> Iterator[str]:
        for change in self.changes[::-1]:
            when = "NEW" if change.at == self.at else words.moment(change.at)
            yield f"{when} {change.what}: {change.text}"
        for name, source in self.sources.items():
            if source.problem:
                yield f"UNREAD {name}: {source.problem}"
                continue
            yield f"{name}: {len(source.rows or ())} open"
            for what, row in (source.rows or {}).items():
                yield f"- {what}: {_told(row.facts)}; {row.see}"


def path() -> str:
    return paths.jobs(TOOL, "digest.json")


def _told(facts: dict[str, str]) -> str:
    return ", ".join(f"{name} {value}" for name, value in facts.items())


def _changes(
    before: dict[str, Row], now: dict[str, Row], ended: dict[str, str]
) -> Iterator[tuple[str, str]]:
    for what, row in now.items():
        if what not in before:
            yield what, f"is new, {_told(row.facts)}"
        elif moved := dict(sorted(row.facts.items() - before[what].facts.items())):
            yield what, _told(moved)
    yield from (
        (what, f"is {ended.get(what, 'no longer open')}") for what in before if what not in now
    )


def read_blocks(before: dict[str, Row], ended: dict[str, str]) -> dict[str, Row]:
    found, problems = blocks.load_all()
    if problems:
        raise CouldNotLook(problems[0])
    rows = {}
    for block in (each for each in found if not each.is_over):
        facts = {"task": block.label, "state": block.state}
        if block.answer:
            facts |= {"by": block.answer.by, "answer": block.answer.text[:200]}
        elif block.reserved:
            facts["for"] = "a person"
        rows[f"block {block.id}"] = Row(facts=facts, see=f"fleet blocked show {block.id}")
    for what in before.keys() - rows.keys():
        ended[what] = last.state if (last := blocks.load(what.split()[1])) else "gone"
    return rows


def read_repo(repo: str, before: dict[str, Row], ended: dict[str, str]) -> dict[str, Row]:
    listed = list(islice(pulls.latest_first(repo, "open"), MOST_PULLS + 1))
    if len(listed) > MOST_PULLS:
        raise CouldNotLook(f"it has over {MOST_PULLS} open pull requests")
    names = [PullName(repo, pull.number) for pull in listed]
    with gh.pool() as pool:
        found = pool.map(_row, names, listed, [before.get(str(name)) for name in names])
        rows = dict(zip(map(str, names), found, strict=True))
    for what in before.keys() - rows.keys():
        if (standing := pulls.read(github_names.pull(what)).standing) == "open":
            rows[what] = before[what]  # it moved in the list while that was being read
        ended[what] = standing
    return rows


def _row(name: PullName, pull: Listed, before: Row | None) -> Row:
    at = pull.updated_at.timestamp()
    is_settled = before and before.facts["checks"] == "passed" and before.updated_at == at
    if before and is_settled and clock.within(READ_ANYWAY_AFTER, before.read_at):
        return before
    outcomes = Counter(check.outcome for check in checks.at_a_glance(name.repo, pull.head.sha))
    gravest = (Outcome.FAILED, Outcome.RUNNING, Outcome.CANCELLED, Outcome.PASSED, Outcome.SKIPPED)
    given = pulls.reviews(name)
    words_of = [(x.state, x.commit_id) for x in pulls.verdicts(given)]
    review = "comments" if given else "none"
    if any(state == pulls.CHANGES_REQUESTED for state, _ in words_of):
        review = "asks for changes"
    elif words_of:
        review = "approves" + " an older head" * ((pulls.APPROVED, pull.head.sha) not in words_of)
    facts = {
        "state": "draft" if pull.draft else "ready",
        "head": pull.head.sha[:7],
        "checks": next((each.value for each in gravest if outcomes[each]), "none"),
        "review": review,
        "reviews": str(len(given)),
    }
    return Row(facts=facts, see=name.url, updated_at=at, read_at=time.time())
