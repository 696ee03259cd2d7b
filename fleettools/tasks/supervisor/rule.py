"""What the supervisor does next about a task. All of it is pure."""

from __future__ import annotations

from enum import StrEnum
from typing import NamedTuple

import msgspec

from fleettools.core import words
from fleettools.core.settings import Supervise
from fleettools.core.verdict import Verdict
from fleettools.observe.pulse import State
from fleettools.records.result import Result
from fleettools.tasks.watches import Watch

MOST_ASKS_TO_LEAVE = 3
RESULT_LASTS = 300


class Act(StrEnum):
    WAIT = "wait"
    CHECK = "check"
    CLOSE = "close"
    HOLD = "hold"
    NUDGE = "nudge"
    RESUME = "resume"
    HAND_OVER = "hand over"
    DISMISS = "dismiss"
    TELL = "tell a person"


class Step(NamedTuple):
    act: Act
    why: str


class Sight(msgspec.Struct, kw_only=True):
    state: State | None
    """None when its session is not running."""
    left: str | None = None
    """Why it is not running, if that was somebody's choice."""
    can_resume: bool = True
    claimed_at: float | None = None
    """When it last spoke, if it has said DONE or published and been asked nothing since."""
    has_mail: bool = False
    has_checks: bool = True
    unpublished: str | None = None
    result: Result | None = None
    silent_for: float = 0


def is_current(result: Result | None, claimed_at: float, now: float) -> bool:
    """The worker can run its checks too, but only within a turn, and so before it last spoke."""
    if result is None or result.began < claimed_at:
        return False
    # What does not pass may come to, as when somebody merges. It is tried less and less often.
    patience = 0 if result.verdict is Verdict.OK else result.began - claimed_at
    return 0 <= now - result.ended < max(RESULT_LASTS, patience)


def decide(sight: Sight, watch: Watch, rules: Supervise, now: float) -> Step:
    if sight.claimed_at and (step := _of_a_claim(sight, sight.claimed_at, watch, now)):
        return _bounded(step, watch, rules)
    step = (
        _of_the_absent(sight, watch, rules, now)
        if sight.state is None
        else _of_the_living(sight, watch, rules)
    )
    return _bounded(step, watch, rules)


def _of_a_claim(sight: Sight, claimed_at: float, watch: Watch, now: float) -> Step | None:
    """None if the claim does not stand, and the worker has been told or cannot be."""
    if sight.has_mail:
        return None
    fault = sight.unpublished
    if not fault:
        if not sight.has_checks:
            return Step(Act.WAIT, "it was given no checks, so its parent verifies it")
        if not sight.result or not is_current(sight.result, claimed_at, now):
            return Step(Act.CHECK, "it says that it is done")
        if sight.result.verdict is Verdict.OK:
            return Step(Act.CLOSE, "its checks pass")
        fault = "; ".join(map(str, sight.result.unmet))
        if sight.result.verdict is Verdict.COULD_NOT_LOOK:
            return Step(Act.TELL, f"its checks give no answer: {fault}")
    is_news = sight.state not in (None, State.WALLED) and watch.asked_at < claimed_at
    return Step(Act.HOLD, fault) if is_news else None


def _of_the_absent(sight: Sight, watch: Watch, rules: Supervise, now: float) -> Step:
    if sight.left:
        return Step(Act.TELL, f"it is not done, and {sight.left}")
    if watch.asking:
        return Step(Act.WAIT, "its session is to be resumed once there is room")
    pause = rules.back_off.seconds * 2 ** min(watch.rounds - 1, 10) if watch.rounds else 0
    if 0 <= now - watch.asked_at < pause:
        left = words.duration(watch.asked_at + pause - now)
        return Step(Act.WAIT, f"its session has died again; the next try is in {left}")
    return Step(Act.RESUME if sight.can_resume else Act.HAND_OVER, "its session died")


def _of_the_living(sight: Sight, watch: Watch, rules: Supervise) -> Step:
    if sight.state in (State.WAITING, State.WALLED):
        return Step(Act.WAIT, f"its session is {sight.state}")
    if sight.silent_for < rules.stall_after.seconds:
        return Step(Act.WAIT, "it has been told what is left" if watch.asking else "it is at work")
    why = f"none of its files has changed for {words.duration(sight.silent_for)}"
    return (
        Step(Act.TELL, f"{why}, and no message reaches it")
        if watch.asking
        else Step(Act.NUDGE, why)
    )


def _bounded(step: Step, watch: Watch, rules: Supervise) -> Step:
    """After so many rounds something else must happen: a fresh session, and then a person."""
    spent = step.act in (Act.HOLD, Act.NUDGE, Act.RESUME) and watch.rounds >= rules.rounds
    if not spent and step.act is not Act.HAND_OVER:
        return step
    why = f"{step.why}, after {words.count(watch.rounds, 'round')}"
    return Step(Act.HAND_OVER if watch.hand_overs < rules.hand_overs else Act.TELL, why)


def of_the_finished(state: State, watch: Watch, rules: Supervise, now: float) -> Step:
    """For a session that is still there after its task was verified."""
    if watch.asked_to_leave >= MOST_ASKS_TO_LEAVE:
        return Step(
            Act.TELL, f"its session was asked to leave {watch.asked_to_leave} times, and stays"
        )
    if state.in_turn or 0 <= now - watch.asked_at < watch.asked_to_leave * rules.back_off.seconds:
        return Step(Act.WAIT, "its session is to leave")
    return Step(Act.DISMISS, "its task is verified")
