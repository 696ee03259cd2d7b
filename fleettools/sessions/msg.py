"""`msg`: give a session a message, and know that it arrived."""

from __future__ import annotations

import os
import sys
from typing import Any

import click

from fleettools.act import speak
from fleettools.core import given, words
from fleettools.core.command import TakesText, command, dry_run, progress
from fleettools.core.verdict import Answer, Failure, Refused
from fleettools.observe import address, arguments, caller
from fleettools.sessions.reading import for_output
from fleettools.sessions.wait import answer_to, timeout_option

MOST_BYTES = 500_000


@command(example='msg fix-login "Rebase on main, then run the tests" --wait', cls=TakesText)
@arguments.uuid()
@click.argument("text", metavar="TEXT|-")
@click.option("--wait", is_flag=True, help="Print the answer to this message.")
@timeout_option
@click.option("--as-me", is_flag=True, help="Type it as your own words; from a terminal only.")
@dry_run
def msg(target: str, text: str, wait: bool, timeout: float, as_me: bool, dry_run: bool) -> Answer:
    """Send text to a session that is between turns.

    `-` reads the text from stdin. It exits 0 once the session's transcript shows the message, and
    1, with nothing sent, when the session is mid-turn, in a dialog or gone.
    """
    if as_me and (not caller.is_person() or "CLAUDECODE" in os.environ):
        raise Refused("--as-me works only from a terminal outside any session")
    text = given.text(sys.stdin.buffer if text == "-" else text, "the message", MOST_BYTES)
    session = address.live(target)
    if dry_run:
        way = speak.route(session, text, as_person=as_me)
        said = words.one_line(f"OK would send to {session.name} by its {way.name}")
        return Answer(said, notes=way.notes, **session.facts(), route=way.name)
    delivery = speak.deliver(session, text, None if as_me else _sender())
    facts: dict[str, Any] = dict(session.facts(), id=delivery.id, delivered=True)
    if not wait:
        said = words.one_line(f"OK delivered to {session.name}")
        return Answer(said, notes=delivery.notes, **facts)
    progress(f"Delivered; waiting for {session.name}")
    try:
        answer = answer_to(delivery, session, timeout)
    except Failure as failure:
        raise type(failure)(f"delivered, but {failure}", **failure.data | facts) from failure
    return Answer(for_output(answer), notes=delivery.notes, **facts, answer=answer)


def _sender() -> str:
    if own := caller.session():
        return words.one_line(f"session {own.sid}, {own.name}")
    return "a shell on this machine"
