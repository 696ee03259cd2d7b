"""All that differs between coding agents, in one module each. No tool branches on their names."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Protocol

from fleettools.core.verdict import CouldNotLook

if TYPE_CHECKING:
    from fleettools.core.process import Process
    from fleettools.observe.entry import Entry
    from fleettools.observe.lines import Reader
    from fleettools.observe.screen import Screen
    from fleettools.records.session import SessionRecord

NAMES = ("claude", "codex", "pi")
USUAL = NAMES[0]
INSIDE = "FLEET_AGENT"
"""Marks the commands of an agent that is not wired. It holds that agent's pid namespace."""


class Agent(Protocol):
    name: str
    """Also its program."""
    title: str
    exit_command: str
    is_wired: bool
    """It runs our hooks, has an inbox, takes /compact, draws on the accounts of `ccswitch`,
    and writes its roster file on every change of state."""

    def check_arguments(self, arguments: Sequence[str]) -> None:
        """Raises unless they are for one new session in a pane."""

    def lasting(self, arguments: Sequence[str]) -> list[str]:
        """Those of them to resume with, in a form that is safe to store."""

    def command(
        self, sid: str, name: str, arguments: Sequence[str], prompt: str | None, *, resume: bool
    ) -> list[str]:
        """One that chooses its own UUID passes over a new `sid`; its entry `follows` that."""

    def entry(self, running: Process, record: SessionRecord | None) -> Entry | None:
        """None while it starts or leaves."""

    def source(self, running: Process) -> str:
        """Where its entry comes from, for saying that it is missing."""

    def background(self, running: Process, entry: Entry, record: SessionRecord | None) -> list[str]:
        """The work that its leaving would stop, between turns."""

    def transcript(self, sid: str, cwd: str) -> str | None:
        """None if it has no such conversation."""

    def wrote(self, path: str) -> bool: ...

    def reader(self) -> Reader:
        """What gives a record of its transcript as Claude Code would have written it."""

    def screen(self, captured: str) -> Screen: ...


@cache
def named(name: str) -> Agent:
    if name not in NAMES:
        raise CouldNotLook(f"the agent {name} is from a newer fleettools; upgrade")
    agent: Agent = import_module(f"{__name__}.{name}").AGENT
    return agent


def every() -> Iterator[Agent]:
    """The usual one first. Each is loaded only when it is reached."""
    return map(named, NAMES)


def writer_of(path: str) -> Agent:
    return next((agent for agent in every() if agent.wrote(path)), named(USUAL))
