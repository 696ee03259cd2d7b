"""Where things are kept. Paths are strings, since hooks cannot afford to import pathlib."""

import os
from collections.abc import Callable
from functools import cache


def usual_home() -> str:
    return os.path.expanduser("~/.claude")


def home(*parts: str) -> str:
    """A path in Claude Code's configuration directory."""
    chosen = os.environ.get("FLEET_HOME") or os.environ.get("CLAUDE_CONFIG_DIR")
    return "/".join((_absolute(chosen or "~/.claude", os.environ.get("HOME")), *parts))


def is_home_of(variable: Callable[[str], str | None]) -> bool:
    """Whether a process with this environment belongs to this fleet."""
    its = variable("FLEET_HOME") or variable("CLAUDE_CONFIG_DIR") or f"{variable('HOME')}/.claude"
    return os.path.realpath(its) == os.path.realpath(home())


@cache
def _absolute(path: str, _what_tilde_means: str | None) -> str:
    return os.path.abspath(os.path.expanduser(path))


def jobs(tool: str, *parts: str) -> str:
    """A path in one tool's state. Claude Code shares `jobs/`: `tool` must not read as hex."""
    return home("jobs", tool, *parts)


def checkout() -> str | None:
    """The clone that this code runs from, or None when it is installed."""
    parent = os.path.dirname(_package())
    return None if os.path.isdir(os.path.join(_package(), "canon")) else parent


def shipped(*parts: str) -> str:
    """A data file: beside the package in a clone, inside it in a wheel."""
    return os.path.join(checkout() or _package(), *parts)


def _package() -> str:
    return os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
