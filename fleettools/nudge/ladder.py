"""How often a session is told of the same open work, and in which words. All of it is pure."""

from __future__ import annotations

from fleettools.records.post import Ladder

HOUR = 3600
RUNGS = (
    (0, "You have stopped, and work is open: {work}."),
    (1 * HOUR, "An hour on, nothing has moved: {work}. If something is in your way, say what."),
    (6 * HOUR, "Last reminder, six hours on: {work}. Take it up, or say why it cannot be done."),
)
MOST_FREED = 3
RETIRE_AFTER = 24 * HOUR


def climb(told: Ladder, work: str, blocked: bool, now: float) -> Ladder | None:
    """What a wake at this moment would make of `told`; None if none is due."""
    if work != told.work:
        return Ladder(work, now, 1, blocked)
    if told.blocked and not blocked and told.freed < MOST_FREED:
        return Ladder(work, now, 1, blocked, told.freed + 1)
    reached = sum(now - told.since >= after for after, _ in RUNGS)
    return Ladder(work, told.since, reached, blocked, told.freed) if reached > told.rung else None


def next_step_at(told: Ladder) -> float:
    return told.since + (RUNGS[told.rung][0] if told.rung < len(RUNGS) else RETIRE_AFTER)


def words_for(telling: Ladder, work: str) -> str:
    return RUNGS[telling.rung - 1][1].format(work=work)
