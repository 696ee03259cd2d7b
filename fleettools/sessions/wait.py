"""`fleet wait`, and the wait behind `msg --wait`."""

from __future__ import annotations

import click

from fleettools.act.speak import Delivery
from fleettools.core import clock
from fleettools.core.command import command, progress, seconds
from fleettools.core.verdict import Answer, CouldNotLook, Refused
from fleettools.observe import address, arguments, pulse, roster, transcript
from fleettools.observe.lines import Assistant, Line, System, User
from fleettools.observe.pulse import Reading, State
from fleettools.observe.roster import Session
from fleettools.sessions.pulse import facts, line

EVERY = 0.1

timeout_option = click.option(
    "--timeout", callback=seconds, metavar="T", help="Give up, with exit 2, after 90s, 20m, 2h…"
)


@command(example="fleet wait fix-login write-docs --any --timeout 20m")
@arguments.uuid(many=True)
@click.option("--any", "any_", is_flag=True, help="Return when the first turn ends.")
@timeout_option
def wait(targets: tuple[str, ...], any_: bool, timeout: float) -> Answer:
    """Return when each session's turn has ended.

    It exits 1 as soon as one of them is in a dialog, at a limit, or gone.
    """
    waiting = [address.live(target) for target in targets]
    progress(f"Waiting for {', '.join(session.name for session in waiting)}")
    ended: list[Reading] = []
    for _ in clock.ticks(timeout, EVERY):
        readings = [(session, rested(session)) for session in waiting]
        ended += [reading for _, reading in readings if reading]
        waiting = [session for session, reading in readings if not reading]
        if not waiting or (any_ and ended):
            return Answer("\n".join(map(line, ended)), sessions=list(map(facts, ended)))
    raise _still_working(waiting)


def answer_to(delivery: Delivery, session: Session, timeout: float) -> str:
    """The text that ends the turn in which this very message was read."""
    for _ in clock.ticks(timeout, EVERY / 2):
        turn, over = _turn(delivery)
        if not over:
            try:
                over = rested(session) is not None
            except Refused:
                if not _turn(delivery)[1]:  # the dialog or the exit may belong to a later turn
                    raise
                over = True
            turn, _ = _turn(delivery)
        if over:
            return _answer_in(turn, session)
    raise _still_working([session])


def _turn(delivery: Delivery) -> tuple[list[Line], bool]:
    """The lines of the message's turn so far, and whether the transcript shows its end."""
    lines = delivery.follower.after(delivery.id) or []
    answered = False
    for at, each in enumerate(lines):
        # Prompts that were queued together are answered together.
        next_prompt = answered and isinstance(each, User) and each.opens_turn
        if next_prompt or (isinstance(each, System) and each.ends_turn):
            return lines[:at], True
        answered |= isinstance(each, Assistant)
    return lines, False


def _answer_in(turn: list[Line], session: Session) -> str:
    said = [each for each in turn if isinstance(each, Assistant)]
    if said and said[-1].is_api_error_message:
        raise Refused(f"{session.name} could not answer: {said[-1].message.text}")
    if (answer := transcript.last_answer(reversed(turn))) is None:
        raise Refused(f"the turn of {session.name} ended with no answer")
    return answer


def rested(session: Session) -> Reading | None:
    """Its reading once its turn has ended, and None before. Raises if the turn cannot end."""
    if not (now := roster.again(session)):
        raise Refused(f"{session.name} has gone", **session.facts(), state="gone")
    reading = pulse.read(now)
    state = reading.pulse.state
    if state is State.UNKNOWN:
        # Claude Code removes its roster file a moment before its process ends.
        if not all(roster.again(session) for _ in clock.ticks(pulse.SETTLING)):
            return rested(session)
        raise CouldNotLook(reading.pulse.evidence, **facts(reading))
    if state in (State.WAITING, State.WALLED):
        raise Refused(f"{now.name} is {state}: {reading.pulse.evidence}", **facts(reading))
    return None if state.in_turn else reading


def _still_working(sessions: list[Session]) -> CouldNotLook:
    names = ", ".join(session.name for session in sessions)
    return CouldNotLook(f"past the timeout: {names} still working", timed_out=True)
