"""`ccswitch snapshot`: measure what is due, sweep, and write it down for those who only read."""

from __future__ import annotations

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import msgspec

from fleettools.ccswitch import journal, listing, pace, probe, sharing, sweep
from fleettools.ccswitch.choice import Seat, Standing
from fleettools.ccswitch.journal import Decision
from fleettools.ccswitch.pool import Pool
from fleettools.core import clock, files, freeze, paths, process, store, words
from fleettools.core.command import command, dry_run
from fleettools.core.log import log, logged
from fleettools.core.verdict import Answer, CouldNotLook
from fleettools.records import accounts
from fleettools.records.meter import WEEK

PROBES_AT_ONCE = 4
MODEL_WINDOWS_EVERY = 1800
"""A status line has only the general windows, so a login is still asked now and then."""


class Snapshot(store.Record):
    at: float
    accounts: list[dict[str, Any]]
    sessions: list[dict[str, Any]]
    walls: list[dict[str, Any]]
    pace: list[pace.Advice]
    feed: list[Decision]


@command(example="ccswitch snapshot --json | jq .walls")
@dry_run
def snapshot(dry_run: bool) -> Answer:
    """Measure the accounts that are due, sweep, and write jobs/ccswitch/snapshot.json."""
    with logged("ccswitch", "SNAPSHOT"):
        if not dry_run:
            _measure(Pool())
        with sweep.lock():
            pool, cases = sweep.sweep(dry_run=dry_run)
            if not dry_run:
                _tidy(pool)
    seats = list(pool.seats.values())
    walls = [(case, case.stopper) for case in cases if case.stopper and case.stopper.at_limit]
    made = Snapshot(
        at=time.time(),
        accounts=[listing.facts(pool, seat) for seat in seats],
        sessions=[case.facts() for case in cases],
        walls=[
            case.facts() | {"since": wall.at, "limit": wall.quota_limits} for case, wall in walls
        ],
        pace=[
            pace.advise(seat.name, seat.meter.windows.get(WEEK), pool.rules, time.time())
            for seat in seats
        ],
        feed=journal.feed(),
    )
    numbers = ", ".join(seat.numbers() for seat in seats) or "no accounts"
    counts = f"{words.count(len(cases), 'session')}, {len(walls)} walled"
    answer = Answer.headed(
        f"{counts}; {numbers}", (), pool.problems, **msgspec.structs.asdict(made)
    )
    if not dry_run:
        store.save(paths.jobs("ccswitch", "snapshot.json"), made)
        log("ccswitch", f"SNAPSHOT {answer.text}")
    return answer


def _measure(pool: Pool) -> None:
    def measure(seat: Seat) -> None:
        every = pool.rules.probe_every.seconds * (1 if seat.sessions else 2)
        free = seat.meter.source == "a status line" and clock.within(every, seat.meter.at)
        if seat.kind == accounts.LOGIN:
            probe.refresh(seat, max(every, MODEL_WINDOWS_EVERY) if free else every)
        elif may_spend and not free and pool.standing(seat) is not Standing.RETIRED:
            probe.refresh(seat, every)

    may_spend = pool.rules.auto_move and not freeze.notice()
    with ThreadPoolExecutor(PROBES_AT_ONCE) as threads:
        list(threads.map(measure, pool.seats.values()))


def _tidy(pool: Pool) -> None:
    for name, seat in pool.seats.items():
        pace.remember(seat)
        if seat.sessions and accounts.added():
            try:
                sharing.prepare(name)
            except CouldNotLook as error:
                pool.problems.append(str(error))
    journal.prune()
    links = {accounts.root("links", name) for name in files.names(accounts.root("links"))}
    if links - {bound.link for _, bound in pool.bound}:
        # What a session started can outlive it, and still use its link.
        links -= {process.variable(each.pid, "CLAUDE_CONFIG_DIR") for each in process.everything()}
        for link in links:
            with suppress(OSError):
                if time.time() - os.lstat(link).st_mtime > 3600:
                    os.unlink(link)
