"""The environment of a session, or of a process of ours, that the caller starts."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from contextlib import suppress

from fleettools.core import paths, process, programs, tmux
from fleettools.core.verdict import CouldNotLook
from fleettools.records import accounts

_SESSION_VARIABLES = (
    *("CLAUDECODE", "CLAUDE_PID", "CLAUDE_EFFORT", "CLAUDE_ENV_FILE", "CLAUDE_PROJECT_DIR"),
    *("CLAUDE_JOB_DIR", "CLAUDE_BG_", "AI_AGENT", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_EXECPATH"),
    *("CLAUDE_CODE_SESSION_", "CLAUDE_CODE_CHILD_", "CLAUDE_CODE_MESSAGING_"),
    *("CLAUDE_CODE_STARTER_", "CLAUDE_CODE_PERSONS_", "CLAUDE_CODE_SSE_PORT"),
    *("CLAUDE_CODE_LAUNCHED_BY_", "FLEET_AGENT", "FLEET_UNATTENDED", "FLEET_CALLER"),
    *("CODEX_THREAD_ID", "CODEX_SESSION_ID", "CODEX_TOOL_CALL_ID", "CODEX_SANDBOX", "CODEX_CI"),
)
_THIS_FLEET = ("HOME", "FLEET_HOME", "CLAUDE_CONFIG_DIR")


def for_a_child(given: Mapping[str, str] = os.environ) -> dict[str, str]:
    """The caller's, less what would make a new session take itself for part of the caller's."""
    env = {k: v for k, v in given.items() if not k.startswith(_SESSION_VARIABLES)}
    if "CLAUDECODE" in given and env.get("GIT_EDITOR") == "true":
        del env["GIT_EDITOR"]
    for terminal_size in ("COLUMNS", "LINES"):
        env.pop(terminal_size, None)
    if env.get("CLAUDE_CONFIG_DIR", "").startswith(accounts.root("")):
        del env["CLAUDE_CONFIG_DIR"]  # a session's link is its own
    # The session must register where we look, from whichever directory it runs in.
    if env.get("FLEET_HOME"):
        env["FLEET_HOME"] = paths.home()
        if paths.home() != paths.usual_home():
            env.setdefault("CLAUDE_CONFIG_DIR", paths.home())
    if env.get("CLAUDE_CONFIG_DIR"):
        env["CLAUDE_CONFIG_DIR"] = os.path.abspath(env["CLAUDE_CONFIG_DIR"])
    return env


def of_session(pid: int | None) -> dict[str, str]:
    """For a command that is run on a session's behalf. With no such process, the caller's."""
    with suppress(CouldNotLook):
        if pid:
            return for_a_child(process.environment(pid))
    return for_a_child()


def of_server(socket: str | None) -> set[str]:
    """The names of the tmux server's variables that a new session can take."""
    try:
        names = tmux.variables(socket)
    except tmux.NoServer:
        return set()
    return {n for n in names if n not in _THIS_FLEET and not n.startswith(_SESSION_VARIABLES)}


def claude_version() -> str:
    said = programs.run("claude", "--version", timeout=30, env=for_a_child())
    if not (found := re.match(r"\d+\.\d+\S*", said)):
        raise CouldNotLook(f"cannot understand claude --version: {said[:80]!r}")
    return found[0]
