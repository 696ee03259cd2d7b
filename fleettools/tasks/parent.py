"""Telling whoever waits for a task: its parent session, or else a person."""

from __future__ import annotations

from fleettools.act import wakes
from fleettools.core import alerts
from fleettools.records import task as tasks
from fleettools.records.post import Letter
from fleettools.records.task import Task
from fleettools.tasks import phases


def tell(task: Task, text: str, quote: str = "", *, key: str = "") -> list[str]:
    """A letter that waits under the same `key` is replaced. Returns what will delay it."""
    text = f"The task {task.slug} {text}"
    if not (parent := task.contract and task.contract.parent):
        alerts.notify(alerts.line(text, quote))
        return alerts.send()
    letter = Letter(
        thread=parent.thread,
        key=key and f"{key}-{task.slug}",
        sid=parent.sid,
        text="\n".join(filter(None, [text, quote])),
        sender=f"the task {task.slug}",
        wake=True,
    )
    return wakes.leave(letter)


def announce(task: Task) -> list[str]:
    """Of its publication. Call with its lock held; the supervisor does, if a crash came between."""
    assert task.contract
    standing = phases.row(task, [task.slug]).standing
    notes = tell(task, f"is {standing}; see fleet task status {task.slug}", key="published")
    task.contract.announced = True
    tasks.save(task)
    return notes
