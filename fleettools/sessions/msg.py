"""`msg`: give a session a message, and know that it arrived."""

from __future__ import annotations

import os
import sys
from typing import Any

import click

from fleettools.act import elsewhere, speak, track, wakes
from fleettools.core import given, words
from fleettools.core.command import TakesText, command, dry_run, progress
from fleettools.core.verdict import Answer, Failure, Refused, WrongUsage
from fleettools.observe import address, arguments, caller
from fleettools.records.post import Letter
from fleettools.records.session import Departure
from fleettools.sessions.reading import for_output
from fleettools.sessions.wait import answer_to, timeout_option

MOST_BYTES = 500_000


@command(example='msg fix-login "Rebase on main, then run the tests" --wait', cls=TakesText)
@arguments.uuid()
@click.argument("text", metavar="TEXT|-")
@click.option("--wait", is_flag=True, help="Print the answer to this message.")
@timeout_option
@click.option("--as-me", is_flag=True, help="Type it as your own words; from a terminal only.")
@click.option("--queue", is_flag=True, help="Keep it on disk, and deliver it when it is idle.")
@click.option(
    "--if-warm", is_flag=True, help="With --queue: drop it rather than wake a cold cache."
)
@elsewhere.host_option
@dry_run
def msg(
    target: str,
    text: str,
    wait: bool,
    timeout: float,
    as_me: bool,
    queue: bool,
    if_warm: bool,
    host: str | None,
    dry_run: bool,
) -> Answer:
    """Send text to a session that is between turns.

    `-` reads the text from stdin. It exits 0 once the session's transcript shows the message, and
    1, with nothing sent, when the session is mid-turn, in a dialog or gone. With --queue it exits 0
    once the message is on disk.
    """
    if (queue and (wait or as_me)) or (if_warm and not queue):
        raise WrongUsage("--queue goes with neither --wait nor --as-me, and --if-warm needs it")
    if timeout != float("inf") and not wait:
        raise WrongUsage("--timeout is for --wait")
    if as_me and (not caller.is_person() or "CLAUDECODE" in os.environ):
        raise Refused("--as-me works only from a terminal outside any session")
    text = given.text(sys.stdin.buffer if text == "-" else text, "the message", MOST_BYTES)
    if elsewhere.is_meant(host):
        elsewhere.hand_over(host, text, text="-")
    if queue:
        return _queue(target, text, if_warm=if_warm, dry_run=dry_run)
    session = address.live(target)
    if dry_run:
        way = speak.route(session, text, as_person=as_me)
        said = words.one_line(f"OK would send to {session.name} by its {way.name}")
        return Answer(said, notes=way.notes, **session.facts(), route=way.name)
    delivery = speak.send(session, text, None if as_me else caller.described(caller.session()))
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


def _queue(target: str, text: str, *, if_warm: bool, dry_run: bool) -> Answer:
    sid, _, record, live = address.conversation(target)
    notes = []
    if live:
        if obstacle := speak.obstacle(live):
            notes.append(f"It will be kept, and cannot be delivered as things stand: {obstacle}")
        record = record if dry_run else track.record_of(live)
    elif not record:
        raise Refused(f"{sid} is not running, and was never recorded; use session-resume first")
    elif not (record.ending and record.ending.reason is Departure.EXPIRED):
        notes.append(f"It will be kept until you run: session-resume {sid}")
    if dry_run or not record:
        return Answer(f"OK would queue it for {sid}", notes=notes, sid=sid)
    sender = caller.described(caller.session())
    letter = Letter(thread=record.thread, sid=sid, text=text, sender=sender, if_warm=if_warm)
    notes += wakes.leave(letter)
    said = words.one_line(f"OK queued for {record.name or sid}")
    return Answer(said, notes=notes, sid=sid, queued=True)
