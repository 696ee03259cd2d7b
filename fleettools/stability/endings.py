"""The end of work that was started with `--notify`."""

from __future__ import annotations

from fleettools.core import alerts, words
from fleettools.core.incidents import Finding, Line
from fleettools.core.verdict import CouldNotLook
from fleettools.observe.pulse import Reading, State
from fleettools.records import session as records
from fleettools.records import task as tasks
from fleettools.records.markers import NOTIFY
from fleettools.records.session import Departure
from fleettools.records.task import Task, TaskState
from fleettools.stability.checks import Checks


def ending(task: Task, reading: Reading | None) -> str | None:
    if task.state in (TaskState.DONE, TaskState.ABANDONED):
        return f"is {task.state}"
    if reading:
        return "says that it is DONE" if reading.pulse.state is State.DONE else None
    # One that died or was cut off is told of by another check, and may yet come back and finish.
    last = records.departure(task.thread)
    cut_off = (
        last and last.ending and (last.ending.reason is Departure.DIED or last in records.lost()[0])
    )
    return None if cut_off else "is still open, but its session has left"


def look(checks: Checks) -> tuple[dict[str, Line], list[Finding]]:
    """The work that has ended, by slug, and the work that has stopped short of its end."""
    if not (watched := list(filter(None, map(tasks.load, NOTIFY.all())))):
        return {}, []
    by_thread = {r.session.record.thread: r for r in checks.readings if r.session.record}
    ended, stopped = {}, []
    for task in watched:
        reading, see = by_thread.get(task.thread), f"see fleet last {task.slug}"
        if not reading and checks.fleet.record_problems:
            raise CouldNotLook(checks.fleet.record_problems[0])
        if how := ending(task, reading):
            said = reading.tail.said if reading and reading.tail else ""
            ended[task.slug] = alerts.line(f"The task {task.slug} {how}; {see}", said)
        elif reading and reading.pulse.state is State.IDLE and not reading.pulse.wakes:
            idle = checks.now - (reading.pulse.since or checks.now)
            if idle >= checks.wanted.waiting_after.seconds:
                text = f"The task {task.slug} has been idle for {words.duration(idle)} with no DONE"
                stopped.append(Finding(task.slug, alerts.line(f"{text}; {see}")))
    return ended, stopped
