"""`fleet github ci-wait`."""

from __future__ import annotations

import time
from collections.abc import Collection
from typing import Any, NamedTuple

import click

from fleettools.core import gh, words
from fleettools.core.command import command, progress, seconds
from fleettools.core.github_names import PullName
from fleettools.core.verdict import Answer, CouldNotLook, Refused, Verdict, WrongUsage
from fleettools.github import flakes, policy
from fleettools.observe.github import branches, checks, pulls
from fleettools.observe.github.checks import Check, Outcome

SETTLE = 3.0
"""Seconds for which an ending must stand: just after a push, GitHub still shows the old head."""
MOST_FAILED_LOOKS = 5


class Sight(NamedTuple):
    repo: str
    sha: str
    event: str | None
    """None for a pull request's head, on which the checks of every event count."""
    reported: list[Check]
    absent: str | None
    """What has yet to exist."""
    subject: str
    required: Collection[str] = ()

    def having(self, *outcomes: Outcome) -> list[Check]:
        return [check for check in self.reported if check.outcome in outcomes]

    @property
    def events(self) -> str:
        seen = sorted({check.run.event for check in self.reported if check.run})
        return self.event or "+".join(seen) or "pull_request"

    def __str__(self) -> str:
        return f"{self.events} on {self.sha} of {self.subject}"

    def facts(self) -> dict[str, Any]:
        found = [check.facts() for check in self.reported]
        return {"repo": self.repo, "event": self.events, "sha": self.sha, "checks": found}


@command(example="fleet github ci-wait acme/app#12")
@click.argument("written", metavar="[PR]", required=False)
@click.option("--sha", help="A commit. With PR, the head that it must have.")
@click.option("--event", help="With --sha alone: the event whose runs count, such as push.")
@click.option("--repo", metavar="OWNER/REPO", help="With --sha alone; by default, the current one.")
@click.option("--timeout", callback=seconds, default="2h", metavar="T", help="By default, 2h.")
@click.option(
    "--appear",
    callback=seconds,
    default="5m",
    metavar="T",
    help="How long checks may take to exist; by default, 5m.",
)
@click.option("--every", callback=seconds, default="15s", metavar="T", help="By default, 15s.")
def ci_wait(
    written: str | None,
    sha: str | None,
    event: str | None,
    repo: str | None,
    timeout: float,
    appear: float,
    every: float,
) -> Answer:
    """Wait until a commit's checks exist and have ended: exit 0 green, 1 red, 2 if they never do.

    For a pull request that is merged, it waits for the push run on the commit that it became.
    """
    if (event or repo) if written else not (sha and event):
        raise WrongUsage("give a PR, or both --sha and --event")
    name = pulls.named(written) if written else None
    repo = name.repo if name else pulls.repo_named(repo)
    sha = None if sha is None else branches.whole_sha(repo, sha)

    def look() -> Sight:
        return _of_a_pull(name, sha) if name else _of_a_commit(repo, sha or "", event or "", repo)

    began = since = time.monotonic()
    before, sight, failed_looks = None, look(), 0
    while True:
        running, now = sight.having(Outcome.RUNNING), time.monotonic()
        has_ended = not running and (not sight.absent or bool(sight.having(Outcome.FAILED)))
        if has_ended and sight == before:
            return _answer(sight)
        if running or not before or before.sha != sight.sha:
            since = now
        awaited = f"{words.some([*map(str, running)], 3)} running" if running else sight.absent
        if now - began >= timeout + SETTLE * has_ended or (not has_ended and now - since > appear):
            why = f"{awaited or 'its checks keep changing'} after {words.duration(now - began)}"
            raise CouldNotLook(f"{sight}: {why}", **sight.facts())
        if sight != before and awaited:
            progress(f"{sight}: {awaited}")
        time.sleep(min(every, SETTLE if has_ended else began + timeout - now))
        try:
            before, sight, failed_looks = sight, look(), 0
        except CouldNotLook as error:
            before, failed_looks = None, failed_looks + 1
            if failed_looks >= MOST_FAILED_LOOKS or isinstance(error, gh.RateLimited):
                raise


def _of_a_commit(repo: str, sha: str, event: str, subject: str, branch: str | None = None) -> Sight:
    reported = checks.of(repo, sha, event, branch)
    absent = None if any(check.run for check in reported) else f"no {event} run exists"
    return Sight(repo, sha, event, reported, absent, subject)


def _of_a_pull(name: PullName, wanted: str | None) -> Sight:
    pull = pulls.read(name)
    repo, sha, base = name.repo, pull.head.sha, pull.base.ref
    if pull.standing == "closed":
        raise Refused(f"{name} is closed, and was not merged", sha=sha)
    if wanted and sha != wanted:
        return Sight(repo, wanted, None, [], f"its head is {sha}", str(name))
    if pull.merged_at:
        sight = _of_a_commit(repo, pull.became, "push", str(name), base)
        # A later push often cancels this one's run, and then its own run speaks for both.
        gave_way = {check.producer for check in sight.having(Outcome.CANCELLED)}
        if gave_way and not sight.having(Outcome.FAILED):
            later = _of_a_commit(repo, branches.tip(repo, base), "push", str(name), base)
            if gave_way <= {check.producer for check in later.reported}:
                return later
        return sight
    reported, required = checks.of(repo, sha), set(policy.of(repo, base).checks)
    silent = sorted(required - {check.name for check in reported})
    absent = f"no report from {words.some(silent)}" if silent else None
    if not reported:
        absent = "no check exists" + f", and it conflicts with {base}" * (pull.mergeable is False)
    return Sight(repo, sha, None, reported, absent, str(name), required)


def _answer(sight: Sight) -> Answer:
    red, passed = sight.having(Outcome.FAILED, Outcome.CANCELLED), sight.having(Outcome.PASSED)
    skipped = sight.having(Outcome.SKIPPED)
    has_proof = any(check.run or not sight.event for check in passed)
    has_proof &= {*sight.required} <= {check.name for check in passed}
    streaks, notes = [], []
    try:
        subject = f"{sight.subject} {sight.event}"
        streaks = flakes.count(subject, sight.repo, sight.having(Outcome.FAILED))
    except CouldNotLook as error:
        notes.append(f"This was not counted towards a flake: {error}")
    flaky = [(check, times) for check, times in streaks if times >= flakes.TOO_MANY]
    lines = [f"{check.outcome}: {check}" for check in red + skipped]
    lines += [
        f"{check.name} has failed in the same way {times} times in a row:"
        " do not run it again, but fix the flake"
        for check, times in flaky
    ]
    lines += sorted({check.run.html_url for check in red if check.run})
    state = "red" if red else "green" if has_proof else "skipped"
    summary = (
        f"{state}: {sight}, {len(passed)} of {words.count(len(sight.reported), 'check')} passed"
    )
    answer = Answer.headed(
        summary,
        map(words.one_line, lines),
        verdict=Verdict.OK if state == "green" else Verdict.REFUSED,
        state=state,
        flaky=[check.name for check, _ in flaky],
        **sight.facts(),
    )
    answer.notes += notes
    return answer
