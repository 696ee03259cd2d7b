"""The three answers that every tool keeps apart: ok, refused, and could not look."""

from __future__ import annotations

from collections.abc import Iterable
from enum import IntEnum


class Verdict(IntEnum):
    """The value is the exit code."""

    OK = 0
    REFUSED = 1
    COULD_NOT_LOOK = 2
    WRONG_USAGE = 64
    TURNED_AWAY = 75
    INTERRUPTED = 130

    @property
    def heading(self) -> str:
        return "REFUSED" if self is Verdict.TURNED_AWAY else self.name.replace("_", " ")

    @property
    def word(self) -> str:
        return self.heading.lower().replace(" ", "-")


class Answer:
    """A command's result: `text` goes to stdout, `notes` to stderr, and `data` into `--json`."""

    def __init__(
        self,
        text: str,
        /,
        *,
        verdict: Verdict = Verdict.OK,
        notes: Iterable[str] = (),
        **data: object,
    ) -> None:
        self.text = text
        self.verdict = verdict
        self.notes = list(notes)
        self.data = data

    @classmethod
    def seen(cls, text: str, problems: Iterable[str], /, **data: object) -> Answer:
        """What could be seen. It is ok only when nothing was hidden from view."""
        notes = [CouldNotLook(problem).headline for problem in dict.fromkeys(problems)]
        verdict = Verdict.COULD_NOT_LOOK if notes else Verdict.OK
        return Answer(text, verdict=verdict, notes=notes, **data)

    @classmethod
    def headed(
        cls,
        summary: str,
        lines: Iterable[str] = (),
        problems: Iterable[str] = (),
        /,
        *,
        verdict: Verdict = Verdict.OK,
        **data: object,
    ) -> Answer:
        """The verdict and a summary, over indented lines. Problems spoil only an ok."""
        answer = cls.seen("", problems, **data)
        answer.verdict = verdict or answer.verdict
        answer.text = "\n  ".join([f"{answer.verdict.heading} {summary}", *lines])
        return answer


class Failure(Exception):
    """Any answer but ok. The message names the cause and, where there is one, the remedy."""

    verdict: Verdict

    def __init__(self, message: str, /, **data: object) -> None:
        super().__init__(message)
        self.data = data
        self.notes: list[str] = []

    @property
    def headline(self) -> str:
        return f"{self.verdict.heading} {self}"


class Refused(Failure):
    """It looked, and the answer is no."""

    verdict = Verdict.REFUSED


class TurnedAway(Refused):
    """The cap has no room, and nothing was started."""

    verdict = Verdict.TURNED_AWAY


class CouldNotLook(Failure):
    """A source was missing, unreadable or too slow. This never means zero, empty or dead."""

    verdict = Verdict.COULD_NOT_LOOK


class WrongUsage(Failure):
    verdict = Verdict.WRONG_USAGE


class Interrupted(Failure):
    verdict = Verdict.INTERRUPTED
