"""Giving a session a message. It is delivered when the receiver's transcript shows its id."""

from __future__ import annotations

import json
import os
import socket
import time
from contextlib import suppress

import msgspec

from fleettools.act import gate, keyboard
from fleettools.core import clock
from fleettools.core.log import log
from fleettools.core.verdict import CouldNotLook, Refused
from fleettools.observe import flags, inbound, panes, roster, screen, transcript
from fleettools.observe.lines import WAKE
from fleettools.observe.roster import Session
from fleettools.observe.transcript import Follower
from fleettools.records import attempt as attempts
from fleettools.records.attempt import Attempt

CONFIRM_TIMEOUT = 15.0
CAN_ARRIVE_FOR = 360.0
"""Claude Code drops a held message after five minutes."""


class Route(msgspec.Struct, frozen=True):
    inbox: str | None
    """The socket to write to; None for the keyboard."""
    text: str
    notes: list[str]

    @property
    def name(self) -> str:
        return "inbox" if self.inbox else "keyboard"


class Delivery(msgspec.Struct, frozen=True):
    id: str
    follower: Follower
    notes: list[str]


def as_wake(text: str, sender: str) -> str:
    """A prompt that counts neither as the session's activity nor as a new task."""
    return f"{WAKE}{os.urandom(6).hex()} from {sender}]\n{text}"


def route(session: Session, text: str, *, as_person: bool) -> Route:
    """How the message would go now. Raises for whatever would stop it."""
    reading, entry = gate.at_rest(session)
    session = reading.session
    if not as_person:
        policy = inbound.policy(session.cwd, flags.of(session))
        if obstacle := policy.obstacle(policy.value is None and _bypassing(session, policy)):
            raise Refused(f"nothing was sent to {session.name}: {obstacle}")
        if entry.messaging_socket_path:
            return Route(entry.messaging_socket_path, text, [])
    keyboard.clear_pane(session)
    return Route(None, *keyboard.as_text(text, session.cwd))


def deliver(session: Session, text: str, sender: str | None) -> Delivery:
    """With no `sender`, the text is typed as the person's own words."""
    if not (sid := session.sid):
        raise CouldNotLook(session.problem or f"{session.name} has no UUID yet")
    with gate.alone_with(session):
        if earlier := _earlier(session, sid, text):
            return earlier
        way = route(session, text, as_person=sender is None)
        offset = transcript.length(transcript.find(sid, session.cwd))
        attempt = Attempt(os.urandom(6).hex(), sid, session.process.identity, offset, time.time())
        attempts.save(attempt, text)
        log("msg", f"sending {attempt.id} to {sid} by {way.name}, {len(text)} characters")
        # The heading also keeps a leading `!` or `/` from being a command.
        heading = f"[message {attempt.id} from {sender}]" if sender else f"[message {attempt.id}]"
        try:
            if way.inbox:
                _post(session, way.inbox, f"{heading}\n{way.text}")
            else:
                keyboard.submit(session, f"{heading}\n{way.text}")
        except Refused:
            attempts.settle(sid, text)
            raise
        follower = Follower(sid, session.cwd, offset)
        for _ in clock.ticks(CONFIRM_TIMEOUT, every=0.015):
            if follower.after(attempt.id) is not None:
                attempts.settle(sid, text)
                log("msg", f"delivered {attempt.id}")
                return Delivery(attempt.id, follower, way.notes)
            if not roster.again(session):
                break
    raise _unconfirmed(session, attempt)


def _earlier(session: Session, sid: str, text: str) -> Delivery | None:
    """Makes a retry harmless: the same text is not written again while it may still arrive."""
    if not (attempt := attempts.load(sid, text)):
        return None
    follower = Follower(sid, session.cwd, attempt.offset)
    if follower.after(attempt.id) is not None:
        attempts.settle(sid, text)
        return Delivery(attempt.id, follower, ["An earlier try had arrived; it was not repeated."])
    if attempt.receiver.alive() and time.time() - attempt.at < CAN_ARRIVE_FOR:
        raise _unconfirmed(session, attempt)
    return None


def _unconfirmed(session: Session, attempt: Attempt) -> CouldNotLook:
    log("msg", f"unconfirmed {attempt.id}")
    return CouldNotLook(
        f"message {attempt.id} was written to {session.name}, but its transcript does not show it;"
        " running the same command again is safe",
        id=attempt.id,
    )


def _post(session: Session, inbox: str, content: str) -> None:
    line = json.dumps({"type": "user", "message": {"role": "user", "content": content}})
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(CONFIRM_TIMEOUT)
        try:
            connection.connect(inbox)
        except OSError as error:
            raise Refused(f"the inbox of {session.name}, {inbox}, is closed: {error}") from error
        with suppress(OSError):  # only the transcript can say how much got through
            connection.sendall(line.encode() + b"\n")


def _bypassing(session: Session, policy: inbound.Policy) -> bool:
    """The footer is the only place where a change of mode shows at once."""
    if not policy.may_bypass:
        return False
    with suppress(CouldNotLook):
        if (pane := panes.find(session)) and (shown := screen.read(pane)).bypassing is not None:
            return shown.bypassing or shown.planning
    if stop := session.record and session.record.last_stop:
        return stop.permission_mode in ("bypassPermissions", "plan")
    return policy.starts_in_bypass
