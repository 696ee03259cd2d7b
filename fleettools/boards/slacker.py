"""`fleet board slacker`."""

from __future__ import annotations

import click

from fleettools.boards import status
from fleettools.boards.status import Derived, Status
from fleettools.core import channels, files, paths, scrub, settings, store, words
from fleettools.core.command import command, dry_run
from fleettools.core.log import log
from fleettools.core.verdict import Answer, CouldNotLook
from fleettools.records.board import places, published
from fleettools.records.board.model import Board
from fleettools.records.board.places import Place

ONE_BY_ONE = 10
TOGETHER = 30


class Receipts(store.Record):
    closed: list[str]
    """Those that are no longer news to anybody."""
    unseen: list[str] = []
    """Those whose status could not be read at first sight. They may have been done long ago."""
    posted: dict[str, list[str]] = {}
    """For each of the others, a digest of every URL that has been given it."""
    posting: list[str] = []
    """Written before a post. If it is still there, the post was cut short, and may have gone."""


@command(example="fleet board slacker launch")
@click.argument("board")
@dry_run
def slacker(board: str, dry_run: bool) -> Answer:
    """Announce each item that has become done, once. Its first look announces nothing."""
    found = published.read(place := places.find(board)).draft.board
    return announce(place, found, status.derive(found), dry_run=dry_run)


def audience() -> tuple[list[str], bool]:
    """The URLs, and whether titles may go to them."""
    own, usual = settings.load(settings.Boards).announce_to, settings.load(settings.Alerts)
    return own or usual.urls, bool(own) or usual.include_text


def announce(place: Place, board: Board, derived: Derived, *, dry_run: bool = False) -> Answer:
    path = paths.jobs("boards", "announced", f"{place.name}.{place.key}.json")
    done, unknown = derived.having(Status.DONE), derived.having(Status.UNKNOWN)
    with files.locked(f"{path}.lock", timeout=200):
        if not (receipts := store.load(path, Receipts)):
            if not dry_run:
                store.save(path, Receipts(done, unknown))
            summary = f"this is the first sight of {place.name}, so nothing is announced"
            return Answer.headed(summary, (), derived.problems, announced=[])
        problems = [*derived.problems]
        if receipts.posting:
            cut_short = words.some(receipts.posting)
            problems.append(f"the post of {cut_short} was cut short; it is not sent again")
        receipts.closed += [item for item in receipts.unseen if item in done]
        receipts.unseen, receipts.posting = [x for x in receipts.unseen if x in unknown], []
        old = {item.lower() for item in receipts.closed}
        news = [item for item in done if item.lower() not in old]
        if not dry_run:
            news = _post(_lines(place, board, derived, news), receipts, path, problems)
            store.save(path, receipts)
    summary = f"{'would announce' if dry_run else 'announced'} {words.some(news) or 'nothing'}"
    return Answer.headed(summary, (), problems, announced=news)


def _lines(place: Place, board: Board, derived: Derived, news: list[str]) -> dict[str, str]:
    progress = f"{len(derived.having(Status.DONE))} of {derived.total}"
    with_titles = audience()[1]

    def line(item: str) -> str:
        title = scrub.redact(board.items[item].title)[:200] * with_titles
        urls = " ".join(name.url for name in board.items[item].prs[:5])
        return words.one_line(f"{item} is done, {progress}{title and f': {title}'} {urls}")

    return {item: f"{place.name} {line(item)}" for item in news}


def _post(lines: dict[str, str], receipts: Receipts, path: str, problems: list[str]) -> list[str]:
    """Returns the items that have now gone to every URL."""
    urls = {words.digest(url): url for url in audience()[0]}
    if lines and not urls:
        problems.append("there is nowhere to announce; set boards.announce_to or alerts.urls")
        return []
    sent, size = set[str](), 1 if len(lines) <= ONE_BY_ONE else TOGETHER
    for digest, url in urls.items():
        owed = [item for item in lines if digest not in receipts.posted.get(item, ())]
        for start in range(0, len(owed), size):
            receipts.posting = owed[start : start + size]
            for item in receipts.posting:
                receipts.posted.setdefault(item, []).append(digest)
            store.save(path, receipts)
            try:
                channels.send(url, "fleet board", "\n".join(lines[x] for x in receipts.posting))
            except CouldNotLook as error:
                problems.append(f"{error}; it will be tried again")
                for item in receipts.posting:
                    receipts.posted[item].remove(digest)
                break
            sent.update(receipts.posting)
    finished = [item for item in lines if urls.keys() <= {*receipts.posted.get(item, ())}]
    for item in finished:
        log("slacker", lines[item])
        del receipts.posted[item]
    receipts.closed, receipts.posting = receipts.closed + finished, []
    return [item for item in finished if item in sent]
