"""`ccswitch list` and `best`. They only read what others measured."""

from __future__ import annotations

import time
from typing import Any

import click

from fleettools.ccswitch import choice
from fleettools.ccswitch.choice import Seat, Standing
from fleettools.ccswitch.pool import Pool
from fleettools.core import table, words
from fleettools.core.command import command, wants_json
from fleettools.core.verdict import Answer, Refused

BAR = 10
STYLES: dict[tuple[str, str], str] = {
    ("STANDING", Standing.ROOM): "green",
    ("STANDING", Standing.PAST_THE_LINE): "yellow",
    ("STANDING", Standing.CAPPED): "bold red",
    ("STANDING", Standing.RETIRED): "bold red",
}


@command(example="ccswitch list", name="list")
def list_() -> Answer:
    """Show each account's use, its resets, and when it will be full at this rate."""
    pool = Pool()
    found = [facts(pool, seat) for seat in pool.seats.values()]
    return Answer.seen("" if wants_json() else _text(found), pool.problems, accounts=found)


def facts(pool: Pool, seat: Seat) -> dict[str, Any]:
    now, standing = time.time(), pool.standing(seat)
    windows = {
        name: {
            "used": w.used,
            "resets_at": w.resets_at,
            "at": w.at,
            "age": round(now - w.at),
            "full_at": choice.full_at(seat.meter, name),
        }
        for name, w in seat.meter.windows.items()
    }
    return {
        "name": seat.name,
        "kind": seat.kind,
        "standing": standing,
        "sessions": seat.sessions,
        "score": choice.score(seat, pool.rules) if windows else None,
        "windows": windows,
        "source": seat.meter.source or None,
        "problem": seat.meter.problem,
        "repair": choice.repair(seat) if standing is Standing.RETIRED else None,
    }


def _text(found: list[dict[str, Any]]) -> str:
    if not found:
        return "There are no accounts. Add one with: ccswitch login NAME"
    rows, notes = [], []
    for each in found:
        first = [each["name"], each["standing"], str(each["sessions"])]
        for cells in [_cells(*pair) for pair in each["windows"].items()] or [[""] * 5]:
            rows.append(first + cells)
            first = [""] * 3
        if each["repair"] or each["problem"]:
            said = f"run {each['repair']}" if each["repair"] else each["problem"]
            notes.append(words.one_line(f"{each['name']}: {said}"))
    headings = ("ACCOUNT", "STANDING", "LIVE", "WINDOW", "USED", "RESETS", "FULL", "READ")
    return "\n".join([table.render(headings, rows, STYLES), *notes])


def _cells(name: str, window: dict[str, Any]) -> list[str]:
    def ahead(at: float | None, passed: str) -> str:
        left = (at or 0) - time.time()
        return "" if not at else f"in {words.duration(left)}" if left > 0 else passed

    bar = ("█" * round(BAR * min(1, window["used"]))).ljust(BAR, "░")
    return [
        name.replace("five_hour", "5h").replace("seven_day", "7d").replace("_", " "),
        f"{bar} {window['used']:.0%}",
        ahead(window["resets_at"], "unconfirmed"),
        ahead(window["full_at"], "now"),
        f"{words.duration(window['age'])} ago",
    ]


@command(example="ccswitch best --model opus")
@click.option("--model", help="Prefer an account that can run this model.")
def best(model: str | None) -> Answer:
    """Say which account a new session would get. For your own, see whoami."""
    pool = Pool()
    if not (ranked := pool.ranked(model)):
        raise Refused("there are no accounts; add one with: ccswitch login NAME")
    why = choice.why_chosen(ranked[0], pool.rules, time.time())
    text = f"OK a new session would start on {ranked[0].numbers()}{f'; {why}' if why else ''}"
    return Answer(
        text,
        notes=pool.problems,
        best=ranked[0].name,
        reason=why,
        ranking=[facts(pool, seat) for seat in ranked],
    )
