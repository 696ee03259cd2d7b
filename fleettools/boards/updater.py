"""`fleet board updater`."""

from __future__ import annotations

import click

from fleettools.core import github_names
from fleettools.core.command import command, dry_run
from fleettools.core.github_names import PullName
from fleettools.core.verdict import Answer, Refused
from fleettools.observe import caller, owner
from fleettools.observe.github import pulls
from fleettools.records import lease
from fleettools.records.board import model, places, published
from fleettools.records.board.draft import Draft
from fleettools.records.board.model import Item


@command(example="fleet board updater launch A1 --pr acme/app#12")
@click.argument("board")
@click.argument("item")
@click.option("--pr", required=True, metavar="PR", help="A pull request that closes the item.")
@click.option("--replacing", metavar="PR", help="One that it takes the place of.")
@dry_run
def updater(board: str, item: str, pr: str, replacing: str | None, dry_run: bool) -> Answer:
    """Add a closing pull request to an item, once. It is done when all of them have merged."""
    draft = published.read(place := places.find(board)).draft
    repo, item = draft.board.repo, _find(draft, item).id
    name, old = _named(pr, repo), _named(replacing, repo) if replacing else None
    if places.owns_its_name(place):
        _insist_on_the_fence(place.name, item)
    if old and caller.is_for_a_session() and pulls.read(old).standing != "closed":
        raise Refused(f"a session replaces only a pull request that was closed, and {old} was not")
    if pulls.read(name).standing == "closed":
        raise Refused(f"{name} was closed without being merged, so it closes nothing")

    def change(draft: Draft) -> None:
        found = _find(draft, item)
        if old and old not in found.prs and name not in found.prs:
            raise Refused(f"{item} does not name {old}")
        written = found.fields.get("prs", [])
        entries = written if isinstance(written, list) else model.listed(found.fields, "prs")
        if name not in found.prs or (old != name and old in found.prs):
            kept = [
                x for x in entries if not str(x).strip() or github_names.pull(str(x), repo) != old
            ]
            draft.set(item, "prs", kept + [str(name)] * (name not in found.prs))

    facts = {"board": place.name, "item": item, "pr": str(name)}
    if dry_run:
        change(draft)
        said = f"OK {item} {'would name' if draft.is_changed else 'already names'} {name}"
        return Answer.seen(said, (), **facts, changed=False)
    commit, changed = published.write(place, change, f"{name} closes {item}")[1]
    said = f"OK {item} {'now' if changed else 'already'} names {name}, at {commit[:7]}"
    return Answer.seen(said, (), **facts, changed=changed, commit=commit)


def _named(written: str, repo: str) -> PullName:
    return github_names.pull(written, repo) if repo else pulls.named(written)


def _find(draft: Draft, item: str) -> Item:
    if not (found := draft.board.find(item)):
        raise Refused(f"the board has no item {item}")
    return found


def _insist_on_the_fence(board: str, item: str) -> None:
    """A person may write to any item."""
    held = lease.store_for(f"boards/{board}").read().leases.get(item)
    if held and (session := caller.session()) and owner.thread_of(session) != held.holder:
        holder = owner.of(held)
        if holder.life is not owner.Life.DEAD:
            raise Refused(f"{item} is held by {holder}; see row-fence assign")
