"""`fleet task register`, `transition`, `heartbeat` and `ack`."""

from __future__ import annotations

import os
import time
from contextlib import nullcontext

import click

from fleettools.act import track
from fleettools.core.command import command, dry_run, seconds
from fleettools.core.verdict import Answer, Refused, WrongUsage
from fleettools.observe import address, caller
from fleettools.observe.roster import Session
from fleettools.records import task as tasks
from fleettools.records import terms
from fleettools.records.task import Task, TaskState
from fleettools.records.terms import Contract, Parent, Phase
from fleettools.tasks import closing, phases, territory
from fleettools.tasks.access import Edit, editing, slug_argument

MOST_PATHS = 200
_FROM = {
    Phase.DISPATCHED: (Phase.REGISTERED, Phase.LOST),
    Phase.STARTED: (Phase.DISPATCHED,),
    Phase.VERIFIED: (Phase.PUBLISHED,),
    Phase.ACKED: (Phase.VERIFIED,),
    Phase.LOST: (Phase.DISPATCHED, Phase.STARTED),
}


@command(example="fleet task register fix-login --owned-paths src/auth --result-paths report.md")
@slug_argument
@click.option("--owned-paths", multiple=True, required=True, metavar="PATH", help="Once for each.")
@click.option(
    "--result-paths", multiple=True, metavar="PATH", help="Each file that it must return."
)
@click.option("--reply-to", metavar="UUID", help="Who is woken by it; by default, your session.")
@dry_run
def register(
    slug: str,
    owned_paths: tuple[str, ...],
    result_paths: tuple[str, ...],
    reply_to: str | None,
    dry_run: bool,
) -> Answer:
    """Give a task its paths, and name the results that it owes.

    It is refused if a path equals, contains or lies under one of an open task. Registering again
    opens a new attempt. start-operator then dispatches it.
    """
    tasks.check_new_slug(slug)
    if len(owned_paths) + len(result_paths) > MOST_PATHS:
        raise WrongUsage(f"a task has {MOST_PATHS} paths at most; name their folders")
    owned, results = (sorted({*map(territory.resolved, x)}) for x in (owned_paths, result_paths))
    if folders := [*filter(os.path.isdir, results)]:
        raise WrongUsage(f"{folders[0]} is a folder, and a result is a file")
    by = caller.session()
    with nullcontext() if dry_run else tasks.locked(slug):
        task = tasks.load(slug) or Task(
            slug, TaskState.ACTIVE, None, os.getcwd(), "", "", time.time(), epoch=0
        )
        edit, earlier = Edit(task, by, dry_run=dry_run), task.contract
        if earlier and task.is_open:
            edit.insist_on_another("changing a contract")
        task.contract = Contract(earlier.attempt + 1 if earlier else 1, owned, results, None)
        task.contract.reach(Phase.REGISTERED)
        was_open, task.state, task.verified_at = task.is_open, TaskState.ACTIVE, None
        with territory.claiming(task):
            parent = _parent(reply_to, None if edit.by_its_worker else by, dry_run=dry_run)
            task.contract.parent = parent or (earlier.parent if earlier else None)
            if was_open:
                edit.keep_it_at_work()
            edit.commit(f"attempt {task.contract.attempt} is registered, on {', '.join(owned)}")
    said = edit.said(f"{task.contract.phase}, attempt {task.contract.attempt}")
    return Answer(said, slug=slug, phase=task.contract.phase, attempt=task.contract.attempt)


def _parent(reply_to: str | None, own: Session | None, *, dry_run: bool) -> Parent | None:
    record = None
    if reply_to is not None:
        _, _, record, own = address.conversation(reply_to)
        if not record and not own:
            raise Refused(f"{reply_to} is not running, and was never recorded")
    if own and own.kind != "print" and not dry_run:
        record = track.record_of(own)
    return Parent(record.thread, record.sid) if record else None


@command(example="fleet task transition fix-login --to verified")
@slug_argument
@click.option("--to", required=True, type=click.Choice([*map(str, Phase)], case_sensitive=False))
@dry_run
def transition(slug: str, to: str, dry_run: bool) -> Answer:
    """Move a contract on by one phase.

    Verifying hashes its results again and runs its checks. A worker cannot verify or ack its own.
    """
    return _move(slug, Phase(to), dry_run=dry_run)


@command(example="fleet task ack fix-login")
@slug_argument
@dry_run
def ack(slug: str, dry_run: bool) -> Answer:
    """Take a verified task's results. That closes it, and frees its paths."""
    return _move(slug, Phase.ACKED, dry_run=dry_run)


def _move(slug: str, to: Phase, *, dry_run: bool) -> Answer:
    if to is Phase.VERIFIED:
        with editing(slug, dry_run=True) as look:
            proving = _may_move(look, to)
        if proving and not dry_run:
            closing.run_checks(look.task)  # with no lock held, since they can be slow
    with editing(slug, dry_run=dry_run) as edit:
        if _may_move(edit, to):
            if to in (Phase.VERIFIED, Phase.ACKED):
                closing.insist_on_evidence(edit.task, checks=to is Phase.VERIFIED and not dry_run)
            if not dry_run and (to.under_way or to is Phase.LOST):
                terms.renew(slug, seconds=0 if to is Phase.LOST else None)
            if to is not Phase.LOST:
                edit.contract.reach(to)
            if to is Phase.ACKED:
                edit.task.verified_at = edit.task.verified_at or time.time()
                closing.set_state(edit, TaskState.DONE)
            edit.commit(f"it is {to}")
    return Answer(edit.said(to), slug=slug, phase=to, attempt=edit.contract.attempt)


def _may_move(edit: Edit, to: Phase) -> bool:
    """False if it is there already."""
    task, _ = edit.task, edit.contract
    if to not in _FROM:
        verb = "publish" if to is Phase.PUBLISHED else "register"
        raise Refused(f"only fleet task {verb} makes a task {to}")
    if (now := phases.phase(task, terms.leases())) is to:
        return False
    if not (to is Phase.ACKED and task.state is TaskState.DONE):
        edit.insist_it_is_open()
    if now not in _FROM[to]:
        raise Refused(f"{task.slug} is {now}, and must be {' or '.join(_FROM[to])} to become {to}")
    if to in (Phase.VERIFIED, Phase.ACKED):
        edit.insist_on_another(f"making it {to}")
    return True


@command(example="fleet task heartbeat fix-login --for 2h")
@slug_argument
@click.option("--for", "for_", callback=seconds, metavar="T", help="Instead of tasks.lease.")
@dry_run
def heartbeat(slug: str, for_: float, dry_run: bool) -> Answer:
    """Renew a contract's lease. One that had run out is no longer lost."""
    with editing(slug, dry_run=dry_run) as edit:
        edit.insist_it_is_open()
        edit.insist_on_its_worker("a heartbeat")
        if not edit.contract.phase.under_way:
            raise Refused(f"{slug} is {edit.contract.phase}, and has no lease")
        if not dry_run:
            terms.renew(slug, seconds=None if for_ == float("inf") else for_)
        if edit.contract.phase is Phase.DISPATCHED:
            edit.contract.reach(Phase.STARTED)
            edit.commit("it is started")
    return Answer(edit.said("started"), slug=slug, lease_until=terms.leases().get(slug))
