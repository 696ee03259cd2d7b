"""A branch's tip, and what it asks of a pull request."""

from __future__ import annotations

import re
from typing import NamedTuple
from urllib.parse import quote

import msgspec

from fleettools.core import gh
from fleettools.core.verdict import WrongUsage


class Demands(NamedTuple):
    checks: dict[str, int | None]
    """By name, each with the app that must produce it, if one must."""
    approvals: int


class _Commit(msgspec.Struct):
    sha: str


class _Required(msgspec.Struct):
    context: str
    app_id: int | None = None
    integration_id: int | None = None


class _StatusChecks(msgspec.Struct):
    contexts: list[str] = []
    checks: list[_Required] = []


class _Protection(msgspec.Struct):
    required_status_checks: _StatusChecks = msgspec.field(default_factory=_StatusChecks)


class _Branch(msgspec.Struct):
    commit: _Commit
    protection: _Protection


class _Parameters(msgspec.Struct):
    required_status_checks: list[_Required] = []
    required_approving_review_count: int = 0


class _Rule(msgspec.Struct):
    parameters: _Parameters = msgspec.field(default_factory=_Parameters)


def _branch(repo: str, name: str) -> _Branch:
    return gh.get(f"repos/{repo}/branches/{quote(name, safe='')}", _Branch)


def tip(repo: str, branch: str) -> str:
    return _branch(repo, branch).commit.sha


def commit(repo: str, ref: str) -> str:
    return gh.get(f"repos/{repo}/commits/{quote(ref, safe='')}", _Commit).sha


def whole_sha(repo: str, written: str) -> str:
    """GitHub finds no run for a short one, and does not say why."""
    if not written.strip():
        raise WrongUsage("--sha is empty")
    return written.lower() if re.fullmatch("[0-9a-fA-F]{40}", written) else commit(repo, written)


def demands(repo: str, branch: str) -> Demands:
    """Of its protection and its rulesets, as far as somebody who is no admin can see them."""
    classic, rules = _branch(repo, branch).protection.required_status_checks, _rules(repo, branch)
    checks: dict[str, int | None] = dict.fromkeys(classic.contexts)
    for each in [*classic.checks, *(x for rule in rules for x in rule.required_status_checks)]:
        app = max(each.app_id or each.integration_id or 0, 0)  # -1 is any
        checks[each.context] = app or checks.get(each.context)
    return Demands(checks, max((rule.required_approving_review_count for rule in rules), default=0))


def _rules(repo: str, branch: str) -> list[_Parameters]:
    try:
        found = gh.each(f"repos/{repo}/rules/branches/{quote(branch, safe='')}", _Rule)
        return [rule.parameters for rule in found]
    except gh.Rejected as error:
        if error.status == 403 and "Upgrade to GitHub" in str(error):  # this plan can have none
            return []
        raise
