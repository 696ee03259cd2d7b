"""What the agents other than Claude Code have in common."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from datetime import datetime
from functools import partial
from typing import TypeVar

import msgspec

from fleettools.core import process, scrub, store, tmux
from fleettools.core.process import Process
from fleettools.core.shared import shared
from fleettools.core.tmux import Pane
from fleettools.core.verdict import CouldNotLook, WrongUsage
from fleettools.observe.lines import Block, Message, Origin, User
from fleettools.records.session import SessionRecord

T = TypeVar("T")

_everything = shared(process.everything)
_panes: dict[str | None, Callable[[], list[Pane]]] = {}


def check_arguments(
    agent: str, arguments: Sequence[str], switches: Collection[str], valued: Collection[str]
) -> None:
    """Only flags that are known to shape a session will do, since all are kept for its resume."""
    rest = iter(arguments)
    for word in rest:
        flag, joined, value = word.partition("=")
        if word not in switches and flag not in valued:
            known = " ".join(sorted({*switches, *valued}))
            raise WrongUsage(
                f"{scrub.redact(flag)} is not for a session of {agent}; these are: {known}"
            )
        if flag in valued and not (value := value if joined else next(rest, "")):
            raise WrongUsage(f"{flag} needs a value")
        if scrub.redact(value) != value:
            raise WrongUsage(f"{flag} seems to hold a secret; put that in {agent}'s own settings")


def is_uuid7(sid: str) -> bool:
    """Claude Code's are of version 4."""
    return sid[14:15] == "7"


def pane_of(running: Process, record: SessionRecord) -> Pane | None:
    """These tools start it as its pane's own program."""
    socket = record.tmux_socket
    read = _panes.setdefault(socket, shared(partial(tmux.panes, socket)))
    return next((pane for pane in read() if pane.pid == running.pid), None)


def descendants(running: Process) -> list[Process]:
    return process.families([running], _everything())[running.pid][1:]


def decode(raw: bytes, shape: type[T], path: str) -> T:
    """Raises `DecodeError` for what is no record at all."""
    try:
        return msgspec.json.decode(store.whole_characters(raw), type=shape)
    except msgspec.ValidationError as error:
        raise CouldNotLook(f"cannot understand a record in {path}: {error}") from error
    except UnicodeError as error:
        raise msgspec.DecodeError(str(error)) from error


def prompt(at: datetime, text: str) -> User:
    return User(timestamp=at, message=Message(text), origin=Origin("human"))


def tool_result(at: datetime) -> User:
    return User(timestamp=at, message=Message([Block("tool_result")]))
