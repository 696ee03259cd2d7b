"""The sessions of the other machines. One that is silent is unknown, and never empty."""

from __future__ import annotations

from typing import Any

import msgspec

from fleettools.core import ssh, words
from fleettools.core.verdict import CouldNotLook

OK, PARTIAL, UNKNOWN = "OK", "PARTIAL", "UNKNOWN"


class Host(msgspec.Struct):
    name: str
    state: str
    sessions: int | None = None
    problem: str | None = None

    def __str__(self) -> str:
        count = "" if self.sessions is None else f", {words.count(self.sessions, 'session')}"
        return words.one_line(
            f"{self.name} {self.state}{count}{f': {self.problem}' * bool(self.problem)}"
        )


def ask_all(key: str, *command: str) -> list[tuple[Host, list[Any]]]:
    """Each host, and the rows that its answer has under `key`."""
    found: list[tuple[Host, list[Any]]] = []
    for name, answer in ssh.ask_all(*command).items():
        if isinstance(answer, CouldNotLook) or not isinstance(rows := answer.get(key), list):
            why = (
                answer
                if isinstance(answer, CouldNotLook)
                else answer.get("reason", f"it gave no {key}")
            )
            found.append((Host(name, UNKNOWN, problem=str(why)), []))
        elif answer.get("verdict") == "could-not-look":
            why = next(iter(answer.get("notes") or ()), "it could not see everything")
            found.append((Host(name, PARTIAL, len(rows), str(why)), rows))
        else:
            found.append((Host(name, OK, len(rows)), rows))
    return found
