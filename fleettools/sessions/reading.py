"""`fleet last` and `fleet ctx`: what a conversation's transcript says, live or ended."""

from __future__ import annotations

import sys

from fleettools.core import words
from fleettools.core.command import command
from fleettools.core.verdict import Answer, CouldNotLook, Refused
from fleettools.observe import address, arguments, caller, transcript


@command(example="fleet last fix-login")
@arguments.uuid()
def last(target: str) -> Answer:
    """Print a session's last answer."""
    found = address.conversation(target)
    text = transcript.last_answer(transcript.backwards(found.transcript()))
    if text is None:
        raise Refused(f"{target} has not answered anything yet")
    return Answer(for_output(text), sid=found.sid, answer=text)


@command(example="fleet ctx fix-login")
@arguments.uuid(required=False)
def ctx(target: str | None) -> Answer:
    """Say how much context a session uses; by default, yours."""
    if target is None and (own := caller.session()):
        target = own.sid
    if target is None:
        raise Refused("this is not inside a session; give a UUID, or see fleet status")
    sid, _, record, _ = found = address.conversation(target)
    tokens = transcript.tail(found.transcript()).context
    if tokens is None:
        raise CouldNotLook("its last compact did not record a size; the next turn will")
    window = record.context_window if record else None
    percent = round(100 * tokens / window, 1) if window else None
    text = f"{tokens} tokens" + (f", {percent:.0f}% of {window}" if window else "")
    return Answer(text, sid=sid, context_tokens=tokens, context_window=window, percent=percent)


def for_output(said: str) -> str:
    """A session's words: exact for a program, and harmless for a terminal."""
    return words.printable(said) if sys.stdout.isatty() else said
