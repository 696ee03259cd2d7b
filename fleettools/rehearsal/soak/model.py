"""The stand-in's part in a soak: it gives every session work to do, and fails when told to."""

from __future__ import annotations

import re
import time
from collections import Counter
from random import Random

from fleettools.rehearsal.soak.ledger import MARK, Grant, Ledger, Recall
from fleettools.rehearsal.stand_in import Reply, Request, ServerError, Step, shell

CONTESTED = ("contested-a", "contested-b")
"""Slugs that every session tries to take."""
RECALL = "What do you remember?"


class Model:
    def __init__(self, ledger: Ledger, seed: int) -> None:
        self.failure: ServerError | None = None
        self.seen: Counter[str] = Counter()
        self._ledger, self._dice = ledger, Random(f"{seed} model")
        self._accounts: dict[str, str | None] = {}

    def __call__(self, request: Request) -> Step:
        now, dice = time.time(), self._dice
        for slug in re.findall(r"(?m)^granted ([\w-]+)$", request.news):
            self._ledger.grants.append(Grant(slug, request.sid, now))
        self.seen["requests"] += 1
        self.seen["changes of account"] += (
            self._accounts.get(request.sid, request.account) != request.account
        )
        self._accounts[request.sid] = request.account
        if failure := self.failure:
            self.seen["failed requests"] += 1
            return failure
        if RECALL in request.prompt:
            marks = Counter(re.findall(MARK, request.history))
            self._ledger.recalls[request.sid] = Recall(now, dict(marks))
        if now > self._ledger.calm_at or not request.prompt.strip():
            return Reply("That is done.")
        own = next((life.slug for life in self._ledger.lives if life.sid == request.sid), "")
        steps: list[Step] = [
            Reply("Noted."),
            Reply("That took some thought.", delay=dice.uniform(1, 4)),
            shell(f"sleep {dice.uniform(0.5, 3):.1f}"),
            _ask("slug-owner", own),
            _ask("operator-here", dice.choice(CONTESTED)),
        ]
        return dice.choice(steps)


def _ask(tool: str, slug: str) -> Step:
    return shell(f"{tool} {slug} && echo granted {slug}")
