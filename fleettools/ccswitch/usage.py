"""`ccswitch usage`."""

from __future__ import annotations

import gc
import time
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache

import click

from fleettools.ccswitch import journal, tally
from fleettools.ccswitch.tally import Part, Sum
from fleettools.core import paths, table
from fleettools.core.command import command, wants_json
from fleettools.core.verdict import Answer

FIELDS = {
    "answers": "ANSWERS",
    "input_tokens": "INPUT",
    "output_tokens": "OUTPUT",
    "cache_creation_input_tokens": "CACHE WRITE",
    "cache_read_input_tokens": "CACHE READ",
    "cold_rewrites": "COLD",
    "cold_rewrite_tokens": "REWRITTEN",
}


@command(example="ccswitch usage --by account")
@click.option("--by", type=click.Choice(["day", "session", "account", "task"]), default="day")
def usage(by: str) -> Answer:
    """Total the tokens in all transcripts.

    COLD counts the answers that wrote a lapsed cache again, and REWRITTEN their tokens.
    """
    gc.disable()  # it would walk a hundred thousand rows again and again, and find nothing
    parts, problems = tally.read()
    groups: dict[str, list[Sum]] = {}
    for key, found in _keyed(parts, by, problems):
        groups.setdefault(key, []).append(found)
    summed = {key: _added(groups[key]) for key in sorted(groups)}
    if by != "day":
        summed = dict(sorted(summed.items(), key=lambda pair: -sum(pair[1][1:5])))
    whole = dict(zip(FIELDS, _added(list(summed.values())), strict=True))
    cells = [
        (key, *(f"{n:,}" for n in each))
        for key, each in (*summed.items(), ("total", whole.values()))
    ]
    return Answer.seen(
        "" if wants_json() else table.render((by.upper(), *FIELDS.values()), cells),
        problems,
        totals={name: whole[name] for name in list(FIELDS)[1:5]},
        answers=whole["answers"],
        cold_rewrites={"answers": whole["cold_rewrites"], "tokens": whole["cold_rewrite_tokens"]},
        groups=[{by: key} | dict(zip(FIELDS, each, strict=True)) for key, each in summed.items()],
    )


def _added(sums: list[Sum]) -> Sum:
    return list(map(sum, zip(*sums, strict=True))) or [0] * len(FIELDS)


def _keyed(parts: list[Part], by: str, problems: list[str]) -> Iterator[tuple[str, Sum]]:
    tasks = _tasks(problems) if by == "task" else {}
    for part in parts:
        if by == "day":
            yield from ((_day(quarter), found) for quarter, found in part.sums.items())
        elif by == "account":
            yield from _by_account(part)
        elif part.sums:
            key = tasks.get(_sid(part), "(no task)") if by == "task" else _sid(part)
            yield key, _added(list(part.sums.values()))


@cache
def _day(quarter: int) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(quarter * tally.QUARTER))


def _sid(part: Part) -> str:
    """A sub-agent's transcript is in a folder that is named after its session."""
    inside = part.path.removeprefix(paths.home("projects", "")).split("/")
    return inside[min(1, len(inside) - 1)].removesuffix(".jsonl")


def _by_account(part: Part) -> Iterator[tuple[str, Sum]]:
    """From before its first recorded account, a conversation was on the person's own login."""
    if not (stays := journal.stays(_sid(part))):
        yield from (("default", found) for found in part.sums.values())
        return
    names, starts, rows = (
        ["default", *(name for _, name in stays)],
        [at for at, _ in stays],
        part.rows,
    )
    marks = [bisect_right(starts, row[1]) for row in rows]
    yield from (
        (names[mark], found) for mark, found in tally.sums(rows, part.elsewhere, marks).items()
    )


def _tasks(problems: list[str]) -> dict[str, str]:
    from fleettools.records import session as records

    departed, unreadable = records.ended()
    problems += unreadable
    known = (*departed, *records.live()[0])
    return {sid: record.task for record in known if record.task for sid in record.sids}
