"""What two models' votes come to. It is pure."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from enum import StrEnum

import msgspec

MOST_OF_A_REASON = 2000


class Stance(StrEnum):
    CHOSE = "chose"
    DECLINED = "declined"
    UNREACHABLE = "unreachable"


class Vote(msgspec.Struct, frozen=True):
    model: str
    stance: Stance
    reason: str
    option: int | None = None
    said: str = ""


class Ruling(StrEnum):
    AGREED = "agreed"
    ALONE = "ruled alone"
    DISAGREED = "disagreed"
    DECLINED = "declined"
    UNREACHABLE = "unreachable"


def vote_in(model: str, said: str, options: int) -> Vote:
    """A model that was reached, and gave anything but one clear choice, has declined."""
    if not said.strip():
        return Vote(model, Stance.UNREACHABLE, "it said nothing")
    given = []
    for opening in list(re.finditer(r'{\s*"', said))[:100]:
        with suppress(ValueError, RecursionError):
            if "decision" in (found := json.JSONDecoder().raw_decode(said, opening.start())[0]):
                given.append(found)
    choices = {(str(each["decision"]).lower(), str(each.get("option"))) for each in given}
    reason = str(given[-1].get("reason", "") if given else said)[:MOST_OF_A_REASON]
    for option in range(1, options + 1):
        if choices == {("choose", str(option))}:
            return Vote(model, Stance.CHOSE, reason, option, said)
    return Vote(model, Stance.DECLINED, reason, said=said)


def rule(votes: list[Vote]) -> Ruling:
    stances = [vote.stance for vote in votes]
    if Stance.DECLINED in stances:  # however willing the other is
        return Ruling.DECLINED
    if Stance.UNREACHABLE in stances:
        return Ruling.ALONE if Stance.CHOSE in stances else Ruling.UNREACHABLE
    return Ruling.AGREED if len({vote.option for vote in votes}) == 1 else Ruling.DISAGREED


def standing(first: list[Vote], second: list[Vote]) -> list[Vote]:
    """After a reconsideration. A dissent does not lapse because its model cannot be reached."""
    pairs = zip(first, second, strict=True)
    return [before if now.stance is Stance.UNREACHABLE else now for before, now in pairs]
