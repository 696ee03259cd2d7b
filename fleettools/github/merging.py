"""`fleet github merge-evidence` and `merged`."""

from __future__ import annotations

import os
from functools import cache
from typing import Any

import click
import msgspec

from fleettools.core import clock, files, gh, paths, words
from fleettools.core.command import command, dry_run, progress
from fleettools.core.github_names import PullName
from fleettools.core.log import log
from fleettools.core.verdict import Answer, CouldNotLook, Refused, Verdict
from fleettools.github import evidence, policy
from fleettools.github.evidence import Point, State
from fleettools.observe.github import branches, checks, pulls
from fleettools.observe.github.pulls import Pull

PATIENCE = 10.0
"""Seconds that GitHub gets to work out whether a pull request merges, and to show a merge."""


class _Merge(msgspec.Struct):
    sha: str


@command(example="fleet github merge-evidence acme/app#12 --merge")
@click.argument("written", metavar="PR")
@click.option("--sha", help="The head that you mean. Any other is refused.")
@click.option("--merge", is_flag=True, help="Merge that commit, if it is eligible.")
@click.option(
    "--method",
    type=click.Choice(["squash", "merge", "rebase"]),
    help="By default, the first of these that the repository allows.",
)
@dry_run
def merge_evidence(
    written: str, sha: str | None, merge: bool, method: str | None, dry_run: bool
) -> Answer:
    """Say whether a pull request's head is ELIGIBLE (exit 0), PENDING or MISSING (exit 1).

    It asks who produced each required check. PR is a URL, OWNER/REPO#N, or a number in the
    current repository.
    """
    name = pulls.named(written)
    sha = None if sha is None else branches.whole_sha(name.repo, sha)
    if not merge or dry_run:
        return _judge(name, _read(name, sha))
    # Each merge moves the base under the next, which must be judged after that.
    with files.locked(paths.jobs("github", "merging", f"{name.repo}.lock"), timeout=600):
        if (pull := _read(name, sha)).merged_at:
            return _merged(name, pull, "was merged already")
        if (answer := _judge(name, pull)).verdict is not Verdict.OK:
            return answer
        return _merge(name, pull.head.sha, method or _usual_method(name.repo))


@command(example="fleet github merged acme/app#12")
@click.argument("written", metavar="PR")
def merged(written: str) -> Answer:
    """Say whether a pull request is merged. The check `pr:OWNER/REPO#N merged` runs this."""
    pull = pulls.read(name := pulls.named(written))
    if not pull.merged_at:
        raise Refused(f"{name} is {pull.state}, and not merged", pr=str(name), state=pull.state)
    return _merged(name, pull, "is merged")


def _read(name: PullName, sha: str | None) -> Pull:
    for _ in clock.ticks(PATIENCE / 2, every=1):
        pull = pulls.read(name)
        if pull.mergeable is not None or pull.state != "open":
            break
    if sha and pull.head.sha != sha:
        raise Refused(f"the head of {name} is {pull.head.sha}, and not {sha}", sha=pull.head.sha)
    return pull


def _judge(name: PullName, pull: Pull) -> Answer:
    sha = pull.head.sha
    if pull.state != "open":
        raise Refused(f"{name} is {pull.standing}", pr=str(name), state=pull.standing, sha=sha)
    progress(f"Reading the checks of {name} at {sha[:7]}")
    with gh.pool() as pool:
        wanted = pool.submit(policy.of, name.repo, pull.base.ref)
        reviews, found = pool.submit(pulls.reviews, name), checks.of(name.repo, sha)
    # A workflow that runs this command does not wait for itself.
    own = os.environ.get("GITHUB_RUN_ID")
    reported = [
        each
        for each in found
        if not (each.run and str(each.run.id) == own and each.outcome is checks.Outcome.RUNNING)
    ]
    changed = cache(lambda: pulls.changed_paths(name, pull))
    points = evidence.weigh(pull, reported, reviews.result(), wanted.result(), changed)
    if evidence.overall(points) is State.ELIGIBLE:
        now = pulls.read(name)  # its files and reviews are not asked for by commit
        if (now.head.sha, now.base.ref, now.labels) != (sha, pull.base.ref, pull.labels):
            points.append(Point(State.PENDING, "it changed while it was being read"))
    state = evidence.overall(points)
    points.sort(key=lambda point: list(State).index(point.state))
    lines = [words.one_line(f"{point.state}: {point.text}") for point in points]
    log("merge-evidence", f"{state.upper()} {name} at {sha}: {lines[0]}")
    return Answer(
        "\n  ".join([f"{state.upper()} {name} at {sha}", *lines]),
        verdict=Verdict.OK if state is State.ELIGIBLE else Verdict.REFUSED,
        pr=str(name),
        sha=sha,
        state=state,
        evidence=[point._asdict() for point in points],
        checks=[check.facts() for check in reported],
    )


def _usual_method(repo: str) -> str:
    allowed = pulls.repository(repo)
    return (
        "squash"
        if allowed.allow_squash_merge
        else "merge"
        if allowed.allow_merge_commit
        else "rebase"
    )


def _merge(name: PullName, sha: str, method: str) -> Answer:
    trouble = "GitHub said that it was"
    try:
        gh.put(f"{name.path}/merge", _Merge, sha=sha, merge_method=method)
    except CouldNotLook as error:
        if isinstance(error, gh.Rejected) and error.status in (405, 409):
            raise Refused(f"{name} was not merged: {error}", pr=str(name), sha=sha) from error
        if isinstance(error, gh.RateLimited) or getattr(error, "status", 500) < 500:
            raise
        trouble = str(error)  # it may have gone through all the same
    for _ in clock.ticks(PATIENCE, every=1):
        if (pull := pulls.read(name)).merged_at:
            if pull.head.sha != sha:
                raise Refused(f"somebody else merged {name}, at {pull.head.sha}", pr=str(name))
            log("merge-evidence", f"MERGED {name} at {sha} as {pull.merge_commit_sha}")
            answer = _merged(name, pull, "is merged")
            answer.notes.append(f"It is complete once this passes: fleet github ci-wait {name}")
            return answer
    raise CouldNotLook(f"{name} does not read back as merged: {trouble}", pr=str(name), sha=sha)


def _merged(name: PullName, pull: Pull, how: str) -> Answer:
    commit = branches.commit(name.repo, pull.became)
    facts: dict[str, Any] = {"pr": str(name), "sha": pull.head.sha, "merge_commit": commit}
    text = words.one_line(f"OK {name} {how} into {pull.base.ref}, as {commit}")
    return Answer(text, state="merged", **facts)
