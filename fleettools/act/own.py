"""Binding a slug to a session. `operator-here` and every start come through here."""

from __future__ import annotations

from fleettools.observe import owner
from fleettools.observe.owner import Life, Owner
from fleettools.records import post
from fleettools.records import task as tasks
from fleettools.records.task import Task, TaskState

MOST_SUPERSEDED = 100


def current(slug: str) -> Owner | None:
    """None if nobody has bound it."""
    task, held = tasks.load(slug), owner.slug_leases(slug).read().leases.get(slug)
    if not (thread := str(held.holder) if held else task and task.thread):
        return None
    first_sid = task.sid if task and task.thread == thread else None
    return owner.of(held, first_sid) if held else owner.judge(thread, first_sid)


def bind(task: Task, before: Owner | None, author: str) -> None:
    """Give the slug to `task.thread`. Call with the task's lock held since `before` was read."""
    earlier = tasks.load(task.slug)
    with owner.slug_leases(task.slug).edit() as book:
        book.generation = max(book.generation, earlier.epoch if earlier else 0)
        granted = book.grant(task.slug, task.thread, replacing=before.held if before else None)
    task.epoch = granted.generation
    threads = [*(earlier.superseded if earlier else ()), *([before.thread] if before else ())]
    task.superseded = [each for each in threads if each != task.thread][-MOST_SUPERSEDED:]
    how = "superseded" if before and before.life is not Life.DEAD else "took over from"
    tasks.register(
        task.slug, author, task.epoch, f"{task.sid} {f'{how} {before}' if before else 'bound it'}"
    )
    tasks.save(task)


def set_state(task: Task, state: TaskState, author: str, why: str = "") -> None:
    """Call with its lock held. What its supervisor was about to say no longer applies."""
    if task.state is not state:
        task.state = state
        tasks.save(task)
        tasks.register(task.slug, author, task.epoch, f"it is {state}{why and f', {why}'}")
    if task.has_criterion and task.thread and state is not TaskState.ACTIVE:
        post.stop_supervising(task.thread)


def undo(slug: str, earlier: Task | None, author: str) -> None:
    """After a session died while starting. The epoch does not go back."""
    if earlier and earlier.thread and not ((now := current(slug)) and now.is_foreign):
        bind(earlier, now, author)
        return
    with owner.slug_leases(slug).edit() as book:
        book.leases = {key: held for key, held in book.leases.items() if held.is_foreign}
    tasks.save(earlier) if earlier else tasks.discard(slug)
