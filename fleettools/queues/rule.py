"""Which job of a queue is due. All of it is pure."""

from __future__ import annotations

from datetime import datetime, time, timedelta

from fleettools.core.settings import Queues
from fleettools.queues.record import OK, Job, Outcome, Queue


def due_at(job: Job, last: Outcome | None, now: float) -> float:
    """A daily job that has missed several days runs once."""
    if job.daily:
        after = datetime.fromtimestamp(min(now, max(job.added_at, last.began if last else 0)))
        days = (after.date() + timedelta(days=n) for n in (0, 1))
        hours = (datetime.combine(day, time.fromisoformat(job.daily)) for day in days)
        return next(hour for hour in hours if hour > after).timestamp()
    return min(now, last.began) + job.every if job.every and last else min(now, job.added_at)


def is_open(queue: Queue, rules: Queues) -> bool:
    """Its breaker."""
    return queue.quick_failures >= rules.breaker_after


def quick_failures(before: int, ended: Outcome, rules: Queues) -> int:
    """A job that fails after real work says something of that job, and not of the queue."""
    quick = ended.verdict != OK and ended.ended - ended.began < rules.quick.seconds
    return before + 1 if quick else 0
