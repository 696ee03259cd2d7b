"""Restarting sessions one at a time, as a person has asked."""

from __future__ import annotations

from collections.abc import Callable

from fleettools.core import words
from fleettools.core.verdict import Answer, CouldNotLook, Failure, Verdict
from fleettools.observe import roster
from fleettools.observe.roster import Session


def one_by_one(
    sessions: list[Session],
    restart: Callable[[Session], str],
    *,
    field: str,
    outcome: str,
    problems: list[str],
) -> Answer:
    """One that must stay does not stop the others. One that has left and is not back does."""
    rows, lines, verdicts = [], [], [Verdict.COULD_NOT_LOOK for _ in problems]
    for session in sessions:
        verdict, lost = Verdict.OK, False
        try:
            said = restart(session)
        except Failure as failure:
            lost = not roster.again(session)
            said = f"{'has left, and is not back' if lost else 'stays as it is'}: {failure}"
            blind = isinstance(failure, CouldNotLook)
            verdicts.append(verdict := Verdict.COULD_NOT_LOOK if blind else Verdict.REFUSED)
        rows.append(session.facts() | {field: not verdict, "reason": said})
        lines.append(words.one_line(f"{session.name} {said}"))
        if lost:
            lines.append(f"No more are tried; see session-resume {session.sid}")
            break
    summary = f"{sum(bool(row[field]) for row in rows)} of {len(sessions)} {outcome}"
    worst = max(verdicts, default=Verdict.OK)
    return Answer.headed(summary, lines, problems, verdict=worst, sessions=rows)
