"""`fleet queue`."""

from __future__ import annotations

from contextlib import nullcontext
from typing import Any

import click

from fleettools.core import alerts, freeze, store, words
from fleettools.core.command import command, dry_run, group
from fleettools.core.incidents import Finding
from fleettools.core.log import log, logged
from fleettools.core.verdict import Answer, CouldNotLook, Refused, Verdict
from fleettools.queues import record, ticking
from fleettools.queues.adding import add
from fleettools.queues.record import Outcome
from fleettools.queues.ticking import BREAKER, TOOL

MOST_SHOWN = 10


@command(example="fleet queue tick")
@click.argument("name", metavar="[QUEUE]", required=False)
@dry_run
def tick(name: str | None, dry_run: bool) -> Answer:
    """Start what is due, as the scheduled job does each minute. It exits 0 whatever it finds."""
    states, problems = {}, []
    with logged(TOOL, "TICK"):
        for each in _chosen(name):
            try:
                states[each] = ticking.tick(each, dry_run=dry_run)
            except CouldNotLook as error:
                problems.append(f"at the queue {each}: {error}")
    lines = [words.one_line(f"{each} is {state}: {why}") for each, (state, why) in states.items()]
    rows = [{"name": each, "state": state, "reason": why} for each, (state, why) in states.items()]
    answer = Answer.headed(words.count(len(lines), "queue"), lines, problems, queues=rows)
    if not dry_run and name is None:
        log(TOOL, f"TICK {answer.text}")
        broken = (
            Finding(n, alerts.line(f"The queue {n} has stopped: {why}"))
            for n, (s, why) in states.items()
            if s == BREAKER
        )
        unread = (
            Finding(p, alerts.line("A queue cannot run; run fleet queue tick", p), after=3600)
            for p in problems
        )
        alerts.report({TOOL: [*broken, *unread]})
        answer.notes += alerts.send()
    return answer


@command(example="fleet queue status nightly")
@click.argument("name", metavar="[QUEUE]", required=False)
def status(name: str | None) -> Answer:
    """Show the queues, or one with its jobs and verdicts. It exits 1 if a breaker is open."""
    rows, problems = overview(_chosen(name))
    lines = [f"{row['name']} is {row['state']}: {row['reason']}" for row in rows]
    if name and rows:
        verdicts, unreadable = store.load_all(record.folder(name, "verdicts"), Outcome)
        problems += unreadable
        rows[0]["verdicts"] = verdicts = sorted(verdicts, key=lambda each: -each.ended)
        lines += [f"to run: {words.some(rows[0]['keys'], 30)}"] if rows[0]["keys"] else []
        lines += [
            f"{each.key} {each.verdict}, {words.moment(each.ended)}: {each.detail}"
            for each in verdicts[:MOST_SHOWN]
        ]
        lines.append(f"its verdicts and output are in {words.short_path(record.folder(name))}")
    verdict = Verdict.REFUSED if any(row["state"] == BREAKER for row in rows) else Verdict.OK
    summary = words.count(len(rows), "queue")
    return Answer.headed(
        summary, map(words.one_line, lines), problems, verdict=verdict, queues=rows
    )


def overview(names: list[str]) -> tuple[list[dict[str, Any]], list[str]]:
    rows, problems = [], []
    for name in names:
        try:
            state, why, _ = ticking.standing(name, queue := record.load(name))
        except CouldNotLook as error:
            problems.append(str(error))
            continue
        if state == ticking.WAITING:
            why += ", and it runs only while an account is behind its pace" * queue.when_behind
            why += f", but the fleet is {frozen}" if (frozen := freeze.notice()) else ""
        keys = [job.key for job in queue.jobs]
        rows.append(
            {
                "name": name,
                "state": state,
                "reason": why,
                "keys": keys,
                "when_behind": queue.when_behind,
            }
        )
    return rows, problems


@command(example="fleet queue reset nightly")
@click.argument("name", metavar="QUEUE")
@dry_run
def reset(name: str, dry_run: bool) -> Answer:
    """Close a queue's breaker, so that its next job can run."""
    _chosen(name)
    if dry_run:
        return Answer(f"OK would reset {name}", queue=name)
    with record.editing(name) as queue:
        queue.quick_failures = 0
    return Answer(words.one_line("OK {} is {}: {}".format(name, *ticking.tick(name))), queue=name)


@command(example="fleet queue remove nightly evals")
@click.argument("name", metavar="QUEUE")
@click.argument("key")
@dry_run
def remove(name: str, key: str, dry_run: bool) -> Answer:
    """Take a job out of its queue. A run that is under way goes on, and verdicts stay."""
    _chosen(name)
    with nullcontext(record.load(name)) if dry_run else record.editing(name) as queue:
        if key not in (keys := [job.key for job in queue.jobs]):
            raise Refused(f"{name} has no job {key}; it has {words.some(keys) or 'none'}")
        queue.jobs = [job for job in queue.jobs if job.key != key]
    return Answer(
        f"OK {key} {'would be' if dry_run else 'is'} removed from {name}", queue=name, key=key
    )


def _chosen(name: str | None) -> list[str]:
    known = record.names()
    if name is not None and name not in known:
        raise Refused(f"there is no queue {name!r}; there are: {words.some(known) or 'none'}")
    return known if name is None else [name]


queue = group(
    "queue",
    "Run commands or briefs one at a time, on demand or every day.",
    add,
    status,
    tick,
    reset,
    remove,
)
