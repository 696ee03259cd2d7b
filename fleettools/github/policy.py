"""What a pull request must show: its branch's own demands, and the person's settings."""

from __future__ import annotations

from typing import NamedTuple

from fleettools.core import settings
from fleettools.observe.github import branches


class Required(NamedTuple):
    app_id: int | None
    lane: str | None
    """A glob for who must produce it, if the person has named one."""


class Policy(NamedTuple):
    checks: dict[str, Required]
    approvals: int
    rules: settings.Github


def of(repo: str, branch: str) -> Policy:
    rules, demands = settings.load(settings.Github), branches.demands(repo, branch)
    lanes = rules.lanes.get(repo, {})
    checks = {
        name: Required(
            demands.checks.get(name), None if lanes.get(name) == "*" else lanes.get(name)
        )
        for name in [*demands.checks, *lanes]
    }
    return Policy(checks, max(demands.approvals, rules.approvals), rules)
