"""Asking the watcher for something. Only the watcher wakes or resumes a session unasked."""

from __future__ import annotations

from fleettools.act import environment
from fleettools.core import freeze
from fleettools.core.log import log
from fleettools.core.verdict import CouldNotLook
from fleettools.records import post, watcher
from fleettools.records import task as tasks
from fleettools.records.markers import STOOD_DOWN
from fleettools.records.post import Item, Wake, Work
from fleettools.records.task import Task

MOST_OF_GOAL = 2000


def leave(item: Item) -> list[str]:
    """Put it on disk, and see that a watcher runs. Returns whatever will delay it."""
    if item.key == post.STANDING:
        STOOD_DOWN.remove(item.thread)
    post.add(item)
    log("nudge", f"took {item.FOLDER}/{item.key} for {item.sid} from {item.sender}")
    return _delays()


def release(name: str | None) -> list[str]:
    """Send a staged letter. Note its name first, and call again after a crash: it goes once."""
    if not (name and post.release(name)):
        return []
    log("nudge", f"took mail/{name}")
    return _delays()


def _delays() -> list[str]:
    notes = [f"It waits: the fleet is {frozen}" for frozen in [freeze.notice()] if frozen]
    try:
        start_watcher()
    except CouldNotLook as error:
        notes.append(f"It is kept, but waits: {error}; run watcher-doctor")
    else:
        notes += [
            f"It waits: the watcher {x}; run watcher-doctor" for x in [watcher.trouble()] if x
        ]
    return notes


def start_watcher() -> None:
    if not watcher.DAEMON.running():
        watcher.DAEMON.start(environment.for_a_child())


def drive(task: Task) -> Wake:
    """The standing wake of a task that was started with `--drive`, in the task's own words."""
    goal = task.goal or ""
    if len(goal) > MOST_OF_GOAL:
        goal = f"{goal[:MOST_OF_GOAL]}… (the rest is in {tasks.path(task.slug)})"
    text = f"Carry on with the task {task.slug}." + (f" Its goal:\n{goal}" if goal else "")
    return Wake(
        thread=task.thread,
        key=post.STANDING,
        sid=task.sid,
        text=text,
        sender="start-operator --drive",
        when=Work(),
    )
