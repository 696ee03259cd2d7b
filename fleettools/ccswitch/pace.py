"""`ccswitch pace`: each week against a line that reaches its target an hour before the reset."""

from __future__ import annotations

import time
from collections import Counter
from enum import StrEnum

import click
import msgspec

from fleettools.ccswitch.choice import TOO_OLD, Seat
from fleettools.ccswitch.pool import Pool
from fleettools.core import paths, store, table, words
from fleettools.core.command import command
from fleettools.core.settings import Ccswitch
from fleettools.core.verdict import Answer, CouldNotLook, WrongUsage
from fleettools.records.meter import WEEK, Window

HOUR, LENGTH = 3600, 7 * 86400
SAMPLE_EVERY, KEEP = 1800, 8 * LENGTH


class Pace(StrEnum):
    BEHIND = "behind"
    AHEAD = "ahead"
    NO_NEW_WORK = "no new work"
    HOLD = "hold"
    EXCLUDED = "excluded"
    UNKNOWN = "unknown"


class Advice(msgspec.Struct):
    name: str
    pace: Pace
    used: float | None = None
    line: float | None = None
    resets_at: float | None = None
    at: float | None = None


class History(store.Record):
    weeks: list[Window] = []


def advise(name: str, week: Window | None, rules: Ccswitch, now: float) -> Advice:
    if name in rules.pace_exclude:
        return Advice(name, Pace.EXCLUDED)
    if not week or not week.resets_at or now >= week.resets_at or now - week.at > TOO_OLD:
        return Advice(name, Pace.UNKNOWN)
    elapsed = max(0, now - (week.resets_at - LENGTH))
    line = rules.pace_target * min(1, elapsed / (LENGTH - HOUR))
    if week.used >= rules.pace_target:
        pace = Pace.HOLD
    elif week.used >= rules.pace_no_new_work:
        pace = Pace.NO_NEW_WORK
    else:
        pace = Pace.AHEAD if week.used >= line else Pace.BEHIND
    return Advice(name, pace, week.used, round(line, 3), week.resets_at, week.at)


def remember(seat: Seat) -> None:
    if week := seat.meter.windows.get(WEEK):
        with store.editing(_path(seat.name), History, expendable=True) as past:
            if not past.weeks or week.at - past.weeks[-1].at >= SAMPLE_EVERY:
                past.weeks = [*(each for each in past.weeks if week.at - each.at < KEEP), week]


def history(name: str) -> list[Window]:
    return (store.load(_path(name), History) or History()).weeks


def _path(name: str) -> str:
    return paths.jobs("ccswitch", "weeks", f"{name}.json")


_SHARE = click.FloatRange(0, 1)


@command(example="ccswitch pace --replay --target 0.9 --no-new-work 0.85")
@click.option("--replay", is_flag=True, help="Count the advice that past readings would get.")
@click.option("--target", type=_SHARE, help="Instead of the setting pace_target.")
@click.option("--no-new-work", type=_SHARE, help="Instead of the setting pace_no_new_work.")
@click.option("--exclude", multiple=True, metavar="NAME", help="Besides those in pace_exclude.")
def pace(
    replay: bool, target: float | None, no_new_work: float | None, exclude: tuple[str, ...]
) -> Answer:
    """Say whether each account's week is ahead, behind, fit for no new work, or to be held.

    It only advises. It exits 2 if an account that is not excluded has no fresh reading.
    """
    pool = Pool()
    if strangers := set(exclude) - pool.seats.keys():
        raise WrongUsage(f"there is no account {min(strangers)!r}")
    given = {
        "pace_target": target,
        "pace_no_new_work": no_new_work,
        "pace_exclude": [*pool.rules.pace_exclude, *exclude],
    }
    rules = msgspec.structs.replace(pool.rules, **{k: v for k, v in given.items() if v is not None})
    if replay:
        return _replay(
            list(pool.seats),
            {"as set": pool.rules} | ({} if rules == pool.rules else {"as given": rules}),
        )
    now = time.time()
    found = [
        advise(name, seat.meter.windows.get(WEEK), rules, now) for name, seat in pool.seats.items()
    ]
    rows = [
        (
            each.name,
            each.pace,
            *("" if share is None else f"{share:.0%}" for share in (each.used, each.line)),
            f"in {words.duration(each.resets_at - now)}" if each.resets_at else "",
            f"{words.duration(now - each.at)} ago" if each.at else "",
        )
        for each in found
    ]
    text = table.render(("ACCOUNT", "PACE", "USED", "LINE", "RESETS", "READ"), rows)
    blind = [
        f"at the week of {a.name}; see ccswitch preflight {a.name}"
        for a in found
        if a.pace is Pace.UNKNOWN
    ]
    return Answer.seen(
        text if rows else "There are no accounts.", pool.problems + blind, accounts=found
    )


def _replay(names: list[str], variants: dict[str, Ccswitch]) -> Answer:
    results, rows = [], []
    for name in names:
        weeks = history(name)
        for label, rules in variants.items() if weeks else ():
            counts = Counter(advise(name, week, rules, week.at).pace for week in weeks)
            results.append(
                {"name": name, "settings": label, "counts": {p.value: counts[p] for p in Pace}}
            )
            rows.append((name, label, *(str(counts[each]) for each in Pace)))
    if not rows:
        raise CouldNotLook("there are no past readings yet; ccswitch snapshot keeps them")
    return Answer(
        table.render(("ACCOUNT", "SETTINGS", *map(str.upper, Pace)), rows), replay=results
    )
