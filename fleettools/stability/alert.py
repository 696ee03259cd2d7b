"""`fleet alert`."""

from __future__ import annotations

import time

import click

from fleettools.core import alerts, given, words
from fleettools.core.command import TakesText, command, dry_run
from fleettools.core.log import path_of
from fleettools.core.verdict import Answer, CouldNotLook, WrongUsage


@command(example='fleet alert "The nightly build needs you"', cls=TakesText)
@click.argument("text", required=False)
@click.option("--dismiss", is_flag=True, help="Take the notices off the top of fleet status.")
@dry_run
def alert(text: str | None, dismiss: bool, dry_run: bool) -> Answer:
    """Tell a person; with no text, list the standing alerts.

    The same text within an hour is one alert. It exits 2 if sending failed; the alert is then kept
    and tried again.
    """
    if text is None:
        if dismiss and not dry_run:
            alerts.dismiss()
        return _listing()
    if dismiss:
        raise WrongUsage("--dismiss takes no text")
    line = alerts.line(given.text(text, "the alert", alerts.MOST_CHARACTERS))
    if dry_run:
        return Answer(f"OK would tell: {line.text}", text=line.text)
    news = alerts.notify(line)
    if problems := alerts.send():
        raise CouldNotLook(problems[0], text=line.text)
    return Answer("OK told" if news else "OK told already, within the hour", text=line.text)


def _listing() -> Answer:
    ledger, now = alerts.read(), time.time()
    lines = [notice.shown(now) for notice in ledger.standing(now)]
    unsent = len(ledger.outbox)
    summary = f"OK {words.count(len(lines), 'alert')}"
    if unsent:
        summary += f", and {unsent} not sent; the reason is in {path_of('alerts')}"
    return Answer("\n".join([summary, *(f"  {x}" for x in lines)]), alerts=lines, unsent=unsent)
