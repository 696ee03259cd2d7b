"""Giving a session a message. It is delivered when the receiver's transcript shows its id."""

from __future__ import annotations

import os
import time
from contextlib import suppress

import msgspec

from fleettools.act import gate, inbox, keyboard, track
from fleettools.core import clock, files, paths, process
from fleettools.core.log import log
from fleettools.core.verdict import CouldNotLook, Refused
from fleettools.observe import flags, inbound, panes, pulse, roster, screen, transcript
from fleettools.observe.lines import WAKE
from fleettools.observe.roster import Session
from fleettools.observe.transcript import Follower
from fleettools.records.attempt import Attempt, ByText, Journal

CONFIRM_TIMEOUT = 15.0
KEEP_TEXTS = 30 * 86400
CAN_ARRIVE_FOR = 360.0
"""Claude Code drops a held message after five minutes."""


class Unreachable(Refused):
    """No message will reach the session until a person changes something."""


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
    return f"{_heading(os.urandom(6).hex(), sender, wake=True)}\n{text}"


def _heading(id_: str, sender: str | None, *, wake: bool) -> str:
    """It also keeps a leading `!` or `/` from being a command."""
    return f"{WAKE if wake else '[message '}{id_}{f' from {sender}' if sender else ''}]"


def obstacle(session: Session) -> str | None:
    """Why no message would reach it, however long one waited; with the setting to change."""
    if session.agent.is_wired:
        policy = inbound.policy(session.cwd, flags.of(session))
        if found := policy.obstacle(policy.value is None and _bypassing(session, policy)):
            return found
    if session.entry and not session.entry.messaging_socket_path and not panes.find(session):
        return "it has no inbox, and is not in a tmux pane"
    return None


def insist_it_can_be_woken(session: Session) -> None:
    if session.kind == "print":
        raise Refused(f"{session.name} is run by a program, and ends with its turn")
    if found := obstacle(session):
        raise Refused(f"a wake could never reach {session.name}: {found}")


def route(session: Session, text: str, *, as_person: bool) -> Route:
    """How the message would go now. Raises for whatever would stop it."""
    reading, entry = gate.at_rest(session)
    session = reading.session
    if not as_person:
        if found := obstacle(session):
            raise Unreachable(f"nothing was sent to {session.name}: {found}")
        if entry.messaging_socket_path:
            return Route(entry.messaging_socket_path, text, [])
    keyboard.clear_pane(session)
    return (
        Route(None, *keyboard.as_text(text, session.cwd))
        if session.agent.is_wired
        else Route(None, text, [])
    )


def send(session: Session, text: str, sender: str | None) -> Delivery:
    """Deliver a message that is kept nowhere. After a failure, the same text is a retry."""
    journal = ByText(session.sid or "", text)
    delivery = deliver(session, text, sender, journal)
    journal.save(None)
    return delivery


def deliver(
    session: Session, text: str, sender: str | None, journal: Journal, *, wake: bool = False
) -> Delivery:
    """With no `sender`, the text is typed as the person's own. The caller closes the journal."""
    with gate.alone_with(session):
        if (earlier := journal.load()) and (found := _settle(earlier, session)):
            return found
        if not session.agent.is_wired:  # no hook writes down the UUID that it has chosen
            track.record_of(session)
        inbox.await_turn(session)
        way = route(session, text, as_person=sender is None)
        journal.save(attempt := attempt_on(session))
        log("msg", f"sending {attempt.id} to {attempt.sid} by {way.name}, {len(text)} characters")
        whole = f"{_heading(attempt.id, sender, wake=wake)}\n{way.text}"
        try:
            if way.inbox:
                inbox.post(session, way.inbox, whole)
            else:
                line = whole if session.agent.is_wired else _pointer(attempt.id, whole, wake=wake)
                keyboard.submit(session, line)
        except Refused:
            journal.save(None)
            raise
        follower = follow(attempt)
        for _ in clock.ticks(CONFIRM_TIMEOUT, every=0.015):
            if follower.after(attempt.id) is not None:
                log("msg", f"delivered {attempt.id}")
                return Delivery(attempt.id, follower, way.notes)
            if not roster.again(session):
                break
        journal.save(msgspec.structs.replace(attempt, written=True))
    raise _unconfirmed(session, attempt)


def _pointer(id_: str, whole: str, *, wake: bool) -> str:
    """One line for an input that has its own ideas of mentions, commands and long pastes."""
    files.prune(folder := paths.home("fleet-messages"), KEEP_TEXTS)
    files.replace(path := f"{folder}/{id_}.md", whole.encode())
    return f"{_heading(id_, None, wake=wake)} Read {path} and act on it."


def attempt_on(session: Session) -> Attempt:
    if not (sid := session.sid):
        raise CouldNotLook(session.problem or f"{session.name} has no UUID yet")
    offset = transcript.length(transcript.find(sid, session.cwd))
    receiver, writer = session.process.identity, process.me().identity
    return Attempt(os.urandom(6).hex(), sid, session.cwd, receiver, offset, time.time(), writer)


def follow(attempt: Attempt) -> Follower:
    return Follower(attempt.sid, attempt.cwd, attempt.offset)


def has_arrived(attempt: Attempt) -> bool:
    return follow(attempt).after(attempt.id) is not None


def _settle(attempt: Attempt, session: Session) -> Delivery | None:
    """Makes a retry harmless. None means that the earlier try can no longer arrive."""
    may_arrive = attempt.receiver.alive() and time.time() - attempt.at < CAN_ARRIVE_FOR
    wait = 0.0
    if attempt.receiver.alive() and not has_arrived(attempt):
        # A sender that was killed may have written nothing. What it did write shows once the
        # session has read its inbox, however starved of time that session is.
        path = gate.at_rest(session)[1].messaging_socket_path
        cut_short = not attempt.written and not attempt.writer.alive()
        if path and (cut_short or not may_arrive):
            may_arrive, wait = not inbox.has_caught_up(path), pulse.SETTLING
    follower = follow(attempt)
    if any(follower.after(attempt.id) is not None for _ in clock.ticks(wait)):
        return Delivery(attempt.id, follower, ["An earlier try had arrived; it was not repeated."])
    if may_arrive:
        raise _unconfirmed(session, attempt)
    return None


def _unconfirmed(session: Session, attempt: Attempt) -> CouldNotLook:
    log("msg", f"unconfirmed {attempt.id}")
    return CouldNotLook(
        f"message {attempt.id} was written to {session.name}, but its transcript does not show it;"
        " running the same command again is safe",
        id=attempt.id,
    )


def _bypassing(session: Session, policy: inbound.Policy) -> bool:
    """The footer is the only place where a change of mode shows at once."""
    if not policy.may_bypass:
        return False
    with suppress(CouldNotLook):
        if (pane := panes.find(session)) and (
            shown := screen.read(pane, session.agent)
        ).bypassing is not None:
            return shown.bypassing or shown.planning
    if stop := session.record and session.record.last_stop:
        return stop.permission_mode in ("bypassPermissions", "plan")
    return policy.starts_in_bypass
