"""Pull requests and their reviews."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime

import msgspec

from fleettools.core import gh, github_names
from fleettools.core.github_names import PullName
from fleettools.core.verdict import CouldNotLook

APPROVED, CHANGES_REQUESTED, COMMENTED = "APPROVED", "CHANGES_REQUESTED", "COMMENTED"
DISMISSED, UNSENT = "DISMISSED", "PENDING"


class Account(msgspec.Struct):
    login: str
    type: str


class Tip(msgspec.Struct):
    ref: str
    sha: str


class Label(msgspec.Struct):
    name: str


class Listed(msgspec.Struct, kw_only=True):
    """What a list gives of a pull request."""

    number: int
    state: str
    head: Tip
    base: Tip
    user: Account | None
    labels: list[Label]
    updated_at: datetime
    merged_at: datetime | None
    merge_commit_sha: str | None = None
    """Until it is merged, this is only GitHub's trial merge."""
    draft: bool = False

    @property
    def standing(self) -> str:
        """`open`, `merged` or `closed`."""
        return "merged" if self.merged_at else self.state


class Pull(Listed, kw_only=True):
    mergeable: bool | None
    """None while GitHub works that out."""
    mergeable_state: str
    changed_files: int


class Review(msgspec.Struct):
    id: int
    user: Account | None
    state: str
    body: str
    commit_id: str | None
    author_association: str


class Repository(msgspec.Struct):
    full_name: str
    default_branch: str
    allow_squash_merge: bool = True
    allow_merge_commit: bool = True


class _File(msgspec.Struct):
    filename: str
    previous_filename: str | None = None


def repository(repo: str) -> Repository:
    return gh.get(f"repos/{repo}", Repository)


def repo_named(written: str | None) -> str:
    """By default the current folder's, which `gh` chooses among its remotes."""
    return github_names.repo(written or repository("{owner}/{repo}").full_name)


def named(written: str) -> PullName:
    name = github_names.pull(written)
    return name if name.repo else name._replace(repo=repo_named(None))


def read(name: PullName) -> Pull:
    return gh.get(name.path, Pull)


def latest_first(repo: str, state: str = "all") -> Iterator[Listed]:
    return gh.each(f"repos/{repo}/pulls", Listed, state=state, sort="updated", direction="desc")


def reviews(name: PullName) -> list[Review]:
    """Those that have been sent, the oldest first."""
    return [each for each in gh.each(f"{name.path}/reviews", Review) if each.state != UNSENT]


def verdicts(given: list[Review]) -> list[Review]:
    """Each reviewer's last word, of those who have a say. In public, anybody can approve."""
    last = {
        review.user.login: review
        for review in given
        if review.user
        and review.state != COMMENTED
        and (
            review.author_association in ("OWNER", "MEMBER", "COLLABORATOR")
            or review.user.type == "Bot"
        )
    }
    return [review for review in last.values() if review.state != DISMISSED]


def changed_paths(name: PullName, pull: Pull) -> list[str]:
    """A file that was renamed is there under both names."""
    found = list(gh.each(f"{name.path}/files", _File))
    if len(found) < pull.changed_files:
        raise CouldNotLook(f"GitHub lists only {len(found)} of {name}'s {pull.changed_files} files")
    return [path for each in found for path in (each.filename, each.previous_filename) if path]
