"""`row-fence`: one holder for each item of a board, under a generation that only grows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import click

from fleettools.act import track
from fleettools.core import paths, store, words
from fleettools.core.command import command, dry_run, group
from fleettools.core.log import log
from fleettools.core.verdict import Answer, CouldNotLook, Refused, Verdict
from fleettools.observe import address, arguments, caller, owner, roster
from fleettools.observe.owner import Life
from fleettools.observe.roster import Session
from fleettools.records import lease
from fleettools.records import task as tasks
from fleettools.records.board import places

F = TypeVar("F", bound=Callable[..., Any])


class Holdings(store.Record):
    """What one session believes that it holds. The board's own book says whether it still does."""

    generations: dict[str, int] = {}
    tasks: dict[str, str] = {}
    """The task for which each was assigned."""


def _an_item(function: F) -> F:
    board = click.option("--board", required=True, help="One of the setting boards.known.")
    return board(click.option("--item", required=True)(arguments.sid_option(function)))


@command(example="row-fence assign --board launch --item A1")
@_an_item
@click.option("--supersede", is_flag=True, help="Take it even from a holder that may be alive.")
@dry_run
def assign(board: str, item: str, sid: str | None, supersede: bool, dry_run: bool) -> Answer:
    """Give an item to a session. It is taken over from a dead holder; otherwise exit 9."""
    leases, session = _leases(board, item), _session(sid)
    _check_standing(session)
    _check_it_is_on_the_board(board, item)
    thread = owner.thread_of(session) if dry_run else track.record_of(session).thread

    def check(book: lease.Book) -> lease.Lease | None:
        tasks.check_name(item, "an item", book.leases)
        if (held := book.leases.get(item)) and held.holder != thread and not supersede:
            found = owner.of(held)
            if found.life is not Life.DEAD:
                raise Refused(f"{item} is held by {found}", owner=found.sid, life=found.life)
        return held

    if dry_run or not thread:
        check(leases.read())
        return Answer(f"OK {item} of {board} would be assigned", board=board, item=item)
    with leases.edit() as book:
        if not (held := check(book)) or held.holder != thread or held.has_lapsed:
            held = book.grant(item, thread, replacing=held)
        with store.editing(_path(thread), Holdings) as holdings:
            holdings.generations[f"{board}/{item}"] = held.generation
            if session.lineage and session.lineage.task:
                holdings.tasks[f"{board}/{item}"] = session.lineage.task
    _record(session, f"assigned {item} of {board} to {session.sid}, generation {held.generation}")
    said = f"OK {item} of {board} is assigned, generation {held.generation}"
    return Answer(said, board=board, item=item, generation=held.generation)


@command(example="row-fence release --board launch --item A1")
@_an_item
@dry_run
def release(board: str, item: str, sid: str | None, dry_run: bool) -> Answer:
    """Let go of an item. Only a person can do that for another session."""
    leases, own = _leases(board, item), caller.session()
    session = own if sid is None else None
    if sid is not None:
        _, _, record, session = address.conversation(sid)
    elif not own:
        raise CouldNotLook("this is not inside a session; give one with --sid")
    thread = owner.thread_of(session) if session else record and record.thread
    if own and owner.thread_of(own) != thread:
        raise Refused("a session can release only its own items")
    held = leases.read().leases.get(item)
    if thread and not dry_run:
        with leases.edit() as book, store.editing(_path(thread), Holdings) as holdings:
            holdings.generations.pop(f"{board}/{item}", None)
            if (held := book.leases.get(item)) and held.holder == thread:
                book.release(held)
    if not held or held.holder != thread:
        raise Refused(f"{item} of {board} is not this session's")
    if not dry_run:
        _record(session, f"released {item} of {board}, generation {held.generation}")
    return Answer(
        f"OK {item} of {board} {'would be' if dry_run else 'is'} released", board=board, item=item
    )


@command(example="row-fence gate --board launch --item A1 && gh pr create")
@_an_item
@click.option("--generation", type=int, help="The one that this work was assigned under.")
def gate(board: str, item: str, sid: str | None, generation: int | None) -> Answer:
    """Say whether you may act on an item: exit 0 ALLOWED, 9 no or UNFENCED, 5 could not read."""
    leases, session = _leases(board, item), _session(sid)
    thread = owner.thread_of(session)
    if not thread and session.record:
        raise CouldNotLook(f"this session has {roster.UNFOLLOWED}")
    believed = (store.load(_path(thread), Holdings) if thread else None) or Holdings()
    facts: dict[str, Any] = {"board": board, "item": item}
    if not believed.generations:
        text = "UNFENCED this session holds nothing; see row-fence assign"
        return Answer(text, verdict=Verdict.REFUSED, fenced=False, **facts)
    _check_standing(session)
    if not (own := believed.generations.get(f"{board}/{item}")):
        raise Refused(
            f"{item} of {board} is not among yours: {words.some([*believed.generations])}", **facts
        )
    owner.check_not_superseded(tasks.load(believed.tasks.get(f"{board}/{item}", "")), session)
    held = leases.read().leases.get(item)
    if not held or held.holder != thread or own != held.generation or generation not in (None, own):
        now = f"it is at {held.generation}" if held else "nobody holds it"
        raise Refused(f"generation {generation or own} of {item} is stale: {now}", **facts)
    if held.has_lapsed:
        raise Refused(
            f"the lease on {item} ran out, so another may take it; assign it again", **facts
        )
    return Answer(
        f"ALLOWED {item} of {board}, generation {own}", fenced=True, generation=own, **facts
    )


def _leases(board: str, item: str) -> lease.Store:
    """A mistyped board would be a fence that nobody else asks about."""
    known = [*places.known()]
    tasks.check_name(board, "a board's name", known)
    tasks.check_name(item, "an item", ())
    if board not in known:
        raise Refused(
            f"{board} is not in the setting boards.known: {words.some(known) or 'none is'}"
        )
    return lease.store_for(f"boards/{board}")


def _check_it_is_on_the_board(board: str, item: str) -> None:
    if board in places.located():
        from fleettools.records.board import published

        found = published.read(places.find(board)).draft.board.find(item)
        if not found or found.id != item:
            raise Refused(f"{board} has no item {item}" + (f"; it has {found.id}" if found else ""))


def _session(sid: str | None) -> Session:
    if not (session := address.live(sid) if sid else caller.session()):
        raise CouldNotLook("this is not inside a session; give one with --sid")
    return session


def _check_standing(session: Session) -> None:
    if session.lineage and session.lineage.task:
        owner.check_not_superseded(task := tasks.load(session.lineage.task), session)
        owner.insist_it_has_not_moved(task)


def _record(session: Session | None, text: str) -> None:
    author = caller.described(caller.session())
    log("row-fence", f"{author}: {text}")
    if session and session.lineage and (slug := session.lineage.task):
        with tasks.locked(slug):
            if (task := tasks.load(slug)) and task.thread == session.lineage.thread:
                tasks.register(slug, author, task.epoch, text)


def _path(thread: str) -> str:
    return paths.jobs("row-fence", "held", f"{thread}.json")


row_fence = group("row-fence", "Keep each item of a board to one session.", assign, release, gate)
