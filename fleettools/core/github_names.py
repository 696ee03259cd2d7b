"""Repositories and pull requests, as people write them."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from fleettools.core.verdict import WrongUsage

_REPO = r"([a-z0-9][\w-]*/(?!\.\.?(?:[/#]|$))[\w.-]+)"
_PULL = re.compile(
    rf"(?:https?://(?:www\.)?([^/]+)/{_REPO}/pull/|{_REPO}#|#?)([1-9]\d{{0,9}})(?(1)(?:[/?#].*)?)",
    re.ASCII,
)


def host() -> str:
    """No other is ever asked, so that no link can lead a token elsewhere."""
    return (os.environ.get("GH_HOST") or "github.com").lower()


class PullName(NamedTuple):
    repo: str
    """In lower case, as GitHub ignores it."""
    number: int

    def __str__(self) -> str:
        return f"{self.repo}#{self.number}"

    @property
    def path(self) -> str:
        return f"repos/{self.repo}/pulls/{self.number}"

    @property
    def url(self) -> str:
        return f"https://{host()}/{self.repo}/pull/{self.number}"


def repo(written: str) -> str:
    if not re.fullmatch(_REPO, name := written.strip().lower().removesuffix(".git"), re.ASCII):
        raise WrongUsage(f"{written!r} is not a repository: write OWNER/REPO")
    return name


def pull(written: str, default_repo: str = "") -> PullName:
    """A bare number is in `default_repo`."""
    if not (found := _PULL.fullmatch(written.strip().lower())):
        raise WrongUsage(f"{written!r} is not a pull request: write its URL, OWNER/REPO#N or N")
    if found[1] and found[1] != host():
        raise WrongUsage(f"{written} is not on {host()}; for another GitHub, set GH_HOST")
    return PullName(found[2] or found[3] or default_repo, int(found[4]))
