"""`nudge`: arm a wake."""

from __future__ import annotations

import os
import re
import time
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import Any

import click

from fleettools.act import environment, speak, wakes
from fleettools.core import given, process, words
from fleettools.core.command import TakesText, command, dry_run, seconds
from fleettools.core.process import Identity
from fleettools.core.verdict import Answer, WrongUsage
from fleettools.nudge import arming, listing
from fleettools.observe import address, arguments, owed, work
from fleettools.observe.roster import Session
from fleettools.records.post import Cmd, File, Pid, Stale, Time, When, Work

MOST_BYTES = 100_000
FURTHEST = 366 * 86400


@command(example='nudge --pid "$!" "The build has ended; read its log"', cls=TakesText)
@click.argument("text", required=False)
@arguments.sid_option
@click.option("--file", metavar="PATH", help="When this exists.")
@click.option("--cmd", help="When this exits 0. It runs outside Claude Code's permission prompts.")
@click.option("--pid", type=click.IntRange(1, 2**31 - 1), metavar="PID", help="When it has ended.")
@click.option("--in", "in_", callback=seconds, metavar="T", help="After 90s, 20m, 2h…")
@click.option("--at", metavar="TIME", help="At the next 14:30, or at 2030-05-01T09:00.")
@click.option(
    "--stale",
    type=click.Path(exists=True, file_okay=False, resolve_path=True),
    metavar="DIR",
    help="When nothing under it has changed…",
)
@click.option("--for", "for_", callback=seconds, metavar="T", help="…for this long.")
@click.option("--list", "list_", is_flag=True, help="List the wakes, and the queued mail.")
@click.option("--stop", is_flag=True, help="End your own wakes.")
@click.option("--mail", is_flag=True, help="With --stop: discard its queued mail instead.")
@dry_run
def nudge(
    text: str | None,
    sid: str | None,
    list_: bool,
    stop: bool,
    mail: bool,
    dry_run: bool,
    **options: Any,
) -> Answer:
    """Have a session woken, once it is idle.

    With a condition it is woken once, when that holds. With none it is woken when it has open work:
    at once, after 1 hour and after 6, for as long as that work does not change.
    """
    chosen = {k: v for k, v in options.items() if v is not None and v != float("inf")}
    if sum((list_, stop, text is not None)) != 1 or (chosen and text is None) or mail > stop:
        raise WrongUsage("give TEXT and at most one condition, or --list, or --stop")
    if text is None:
        return listing.stop(sid, mail=mail, dry_run=dry_run) if stop else listing.show(sid)
    text, when = given.text(text, "the text", MOST_BYTES), _condition(chosen)
    speak.insist_it_can_be_woken(session := address.live_or_own(sid))
    if isinstance(when, Cmd):
        _check_command(when.line, session)
    if dry_run:
        return Answer(words.one_line(f"OK would arm {session.name}"), **session.facts())
    notes, wake = [], arming.wake_for(session, text, when)
    if isinstance(when, Work) and not when.queue and not work.of(session.record, None):
        notes.append("It has no active task and no queue, so nothing will fire until it has.")
    if isinstance(when, Pid) and not when.process.alive():
        notes.append(f"No process has the pid {when.process.pid}, so the wake is due at once.")
    notes += wakes.leave(wake)
    said = words.one_line(f"OK {session.name} will be woken {owed.condition(wake)}")
    return Answer(said, notes=notes, **session.facts(), key=wake.key)


def _condition(chosen: dict[str, Any]) -> When:
    if "" in chosen.values():
        raise WrongUsage("a condition cannot be empty")
    if max(chosen.get("in_", 0), chosen.get("for_", 0)) > FURTHEST:
        raise WrongUsage("a wake can be a year away at most")
    match chosen:
        case {"stale": folder, "for_": quiet} if len(chosen) == 2:
            return Stale(folder, quiet)
        case {"stale": _} | {"for_": _}:
            raise WrongUsage("--stale and --for go together, and with no other condition")
        case _ if len(chosen) > 1:
            raise WrongUsage("give one condition; run nudge again for another")
        case {"file": path}:
            return File(os.path.abspath(os.path.expanduser(given.text(path, "the path", 4096))))
        case {"cmd": line}:
            line = given.shell_line(line, "--cmd")
            return Cmd(line, os.getcwd(), os.pathsep.join(os.get_exec_path()))
        case {"pid": pid}:  # one that has ended already fires at once
            return Pid(found.identity if (found := process.find(pid)) else Identity(pid, "", ""))
        case {"in_": delay}:
            return Time(time.time() + delay)
        case {"at": written}:
            return Time(moment(written, datetime.now()))
    return Work()


def _check_command(line: str, session: Session) -> None:
    """One that can never succeed would be a silent stall."""
    its_own = environment.for_a_child(process.environment(session.process.pid))
    for name in set(re.findall(r"\$\{?(\w+)", line)) - {"PATH", "PWD"}:
        if name in os.environ and name not in its_own:
            raise WrongUsage(f"--cmd gets the session's environment, which has no ${name}")


def moment(written: str, now: datetime) -> float:
    """A time of day is the next such time. With no zone, a time is local."""
    for shape in ("%H:%M", "%H:%M:%S", "%I:%M%p", "%I%p"):
        with suppress(ValueError):
            clock = datetime.strptime(written.replace(" ", ""), shape).time()
            clock = clock.replace(fold=now.fold)  # in the hour that repeats as summer time ends
            days: list[date] = [now.date(), now.date() + timedelta(days=1)]
            return min(x for day in days if (x := datetime.combine(day, clock)) > now).timestamp()
    try:
        at = datetime.fromisoformat(written.strip()).timestamp()
    except (ValueError, OverflowError) as error:
        raise WrongUsage(f"{written!r} is not a time such as 14:30 or 2030-05-01T09:00") from error
    if at < now.timestamp() - 60:
        raise WrongUsage(f"{written} has passed")
    if at > now.timestamp() + FURTHEST:
        raise WrongUsage("a wake can be a year away at most")
    return at
