"""`fleet puller`."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from subprocess import TimeoutExpired

import click
import msgspec

from fleettools.act import environment
from fleettools.core import clock, files, freeze, paths, programs, settings, store, words
from fleettools.core.command import command, dry_run
from fleettools.core.log import log, logged
from fleettools.core.verdict import Answer, CouldNotLook, Failure, Verdict
from fleettools.decisions import digest, settling
from fleettools.decisions.digest import BLOCKS, TOOL, Digest, Row, Source
from fleettools.records import block as blocks
from fleettools.records.block import Kind
from fleettools.records.board import places, published

MOST_QUESTIONS = 2
TRY_AGAIN_AFTER = 1800
WAITS_FOR = 60
"""Seconds for which a tick waits for its rulings. One that is later still reaches its raiser."""
STALE_AFTER = 900

Reader = Callable[[dict[str, Row], dict[str, str]], dict[str, Row]]


@command(example="fleet puller --digest")
@click.option(
    "--digest", "only_print", is_flag=True, help="Print the latest digest, and look at nothing."
)
@dry_run
def puller(only_print: bool, dry_run: bool) -> Answer:
    """Write a driver's digest of pull requests and blocks, as a job does every 5 minutes.

    It sends new questions to fleet decide, if that is on, and acts on no ruling. It exits 0
    whatever it finds, and 2 if its own sight is PARTIAL or DOWN.
    """
    if only_print:
        if not (latest := store.load(digest.path(), Digest)):
            raise CouldNotLook("there is no digest yet; run fleet puller")
        return _answer(latest, [])
    with logged(TOOL, "PULLER"), files.locked(paths.jobs(TOOL, "lock"), timeout=200):
        asked = _ask(dry_run=dry_run)
        read = store.load if dry_run else store.load_or_set_aside
        latest, ended = read(digest.path(), Digest) or Digest(), dict[str, str]()
        latest.take(
            {
                name: _read(x, latest.sources.get(name), ended)
                for name, x in _readers(latest).items()
            },
            ended,
        )
        if not dry_run:
            store.save(digest.path(), latest)
    answer = _answer(latest, asked)
    if not dry_run:
        log(TOOL, f"PULLER {answer.text.splitlines()[0]}")
    return answer


def _ask(*, dry_run: bool) -> list[str]:
    """Returns the blocks that were put to the models. A failed reading shows in the digest."""
    found = blocks.load_all()[0]
    for block in found if not dry_run else ():
        if block.answer and block.answer.kind is Kind.MODEL:  # in case its letter was cut short
            with suppress(Failure):
                settling.tell_its_raiser(block.id)
    if not settings.load(settings.Decide).enabled or freeze.notice():
        return []
    due = [
        x
        for x in found
        if x.is_waiting and not (x.reserved or clock.within(TRY_AGAIN_AFTER, x.tried_at))
    ]
    ids = [block.id for block in sorted(due, key=lambda x: x.tried_at or 0)[:MOST_QUESTIONS]]
    if not dry_run:
        deadline, fleet = time.monotonic() + WAITS_FOR, programs.ours("fleet")
        for child in [
            programs.detach([fleet, "decide", x], environment.for_a_child()) for x in ids
        ]:
            with suppress(TimeoutExpired):
                child.wait(max(0, deadline - time.monotonic()))
    return ids


def _readers(before: Digest) -> dict[str, Reader]:
    """The blocks, the watched repositories, and those that a known board names."""
    repos = settings.load(settings.Github).watched
    readers: dict[str, Reader] = {BLOCKS: digest.read_blocks}
    for name in places.located():
        try:
            board = published.read(places.find(name)).draft.board
        except Failure as failure:
            readers[f"the board {name}"] = partial(_fail, failure)
            repos += [source for source in before.sources if "/" in source]
        else:
            repos += [
                board.repo,
                *(pull.repo for item in board.items.values() for pull in item.prs),
            ]
    return readers | {repo: partial(digest.read_repo, repo) for repo in repos if repo}


def _fail(failure: Failure, *_: object) -> dict[str, Row]:
    raise CouldNotLook(str(failure))


def _read(reader: Reader, before: Source | None, ended: dict[str, str]) -> Source:
    try:
        return Source(reader((before and before.rows) or {}, ended))
    except CouldNotLook as error:
        return Source(problem=str(error))


def _answer(latest: Digest, asked: list[str]) -> Answer:
    age, news = time.time() - latest.at, sum(each.at == latest.at for each in latest.changes)
    is_stale = age > STALE_AFTER
    heading = (
        f"STALE for {words.duration(age)}, and was {latest.sight}:" if is_stale else latest.sight
    )
    summary = f"{words.count(news, 'change')}, as of {words.moment(latest.at)}"
    summary += f"; put to the models: {', '.join(asked)}" * bool(asked)
    return Answer(
        "\n".join(map(words.one_line, [f"{heading} {summary}", *latest.lines()])),
        verdict=Verdict.COULD_NOT_LOOK if is_stale or latest.sight != "OK" else Verdict.OK,
        asked=asked,
        **msgspec.structs.asdict(latest),
    )
