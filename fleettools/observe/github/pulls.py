"""Pull requests and their reviews."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime

import msgspec

from fleettools.core import gh, github_names, programs
from fleettools.core.github_names import PullName
from fleettools.core.verdict import CouldNotLook

APPROVED, CHANGES_REQUESTED, COMMENTED = "APPROVED", "CHANGES_REQUESTED", "COMMENTED"
UNSENT = "PENDING"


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
    requested_reviewers: list[Account] | None = None

    @property
    def became(self) -> str:
        """The commit on its base, once it is merged."""
        if not self.merge_commit_sha:
            raise CouldNotLook(f"#{self.number} is merged, but GitHub names no merge commit")
        return self.merge_commit_sha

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


class _Comment(msgspec.Struct):
    pull_request_review_id: int | None
    in_reply_to_id: int | None = None


class _File(msgspec.Struct):
    filename: str
    previous_filename: str | None = None


def repository(repo: str) -> Repository:
    return gh.get(f"repos/{repo}", Repository)


def own_login() -> str:
    return gh.get("user", Account).login


def repo_named(written: str | None) -> str:
    """By default the current folder's, which `gh` chooses among its remotes."""
    try:
        return github_names.repo(written or repository("{owner}/{repo}").full_name)
    except programs.Failed as error:
        if "placeholder" not in str(error):
            raise
        why = str(error).partition("path: ")[2]
        raise CouldNotLook(f"name the repository, since gh finds none here: {why}") from error


def named(written: str) -> PullName:
    name = github_names.pull(written)
    return name if name.repo else name._replace(repo=repo_named(None))


def read(name: PullName) -> Pull:
    return gh.get(name.path, Pull)


def latest_first(repo: str, state: str = "all", at_once: int = 1) -> Iterator[Listed]:
    return gh.each(
        f"repos/{repo}/pulls", Listed, "", at_once, state=state, sort="updated", direction="desc"
    )


def reviews(name: PullName) -> list[Review]:
    """Those that have been sent, the oldest first."""
    return [each for each in gh.each(f"{name.path}/reviews", Review) if each.state != UNSENT]


def own_replies(name: PullName, pull: Listed, given: list[Review]) -> set[int]:
    """GitHub makes an empty review of each reply in a thread. These are the author's own."""
    if not (empty := {each.id for each in given if each.user == pull.user and not each.body}):
        return set()
    comments = gh.each(f"{name.path}/comments", _Comment)
    return empty - {each.pull_request_review_id for each in comments if not each.in_reply_to_id}


def verdicts(given: list[Review]) -> list[Review]:
    """Each reviewer's last word. In public anybody can approve, so not every approval is one."""
    last = {x.user.login: x for x in given if x.user and x.state != COMMENTED}
    return [
        review
        for review in last.values()
        if review.state == CHANGES_REQUESTED or (review.state == APPROVED and _has_a_say(review))
    ]


def _has_a_say(review: Review) -> bool:
    is_app = review.user is not None and review.user.type == "Bot"
    return is_app or review.author_association in ("OWNER", "MEMBER", "COLLABORATOR")


def changed_paths(name: PullName, pull: Pull) -> list[str]:
    """A file that was renamed is there under both names."""
    found = list(gh.each(f"{name.path}/files", _File))
    if len(found) < pull.changed_files:
        raise CouldNotLook(f"GitHub lists only {len(found)} of {name}'s {pull.changed_files} files")
    return [path for each in found for path in (each.filename, each.previous_filename) if path]
