"""The one door to other machines: the same command, run there over the person's own ssh setup."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence
from typing import Any, NamedTuple

from fleettools.core import programs, settings, store, words
from fleettools.core.verdict import CouldNotLook, WrongUsage

CALLER = "FLEET_CALLER"
"""Set on the far side, to who asked."""
HERE = "local"
FAILED = 255
_NOT_FOUND = 127
# A command gets no login shell, and so not the PATH that has our links, or Homebrew's tmux.
_FAR_SIDE = 'PATH="$PATH:$HOME/.local/bin:/opt/homebrew/bin:/usr/local/bin"; exec env "$@"'
_OPTIONS = (
    *("BatchMode=yes", "RemoteCommand=none", "ServerAliveInterval=5", "ServerAliveCountMax=3"),
    *(
        "ForwardAgent=no",
        "ForwardX11=no",
        "ClearAllForwardings=yes",
        "GSSAPIDelegateCredentials=no",
    ),
)
_NEVER_SENT = ("CLAUDE", "ANTHROPIC_", "OPENAI_", "CODEX_", "GH_", "GITHUB_", "FLEET_")
"""Whatever `SendEnv` says."""


class Reply(NamedTuple):
    code: int
    out: str
    err: str


def hosts() -> list[str]:
    """None on the far side, so that two machines which list each other do not ask for ever."""
    if CALLER in os.environ or not settings.mentions("ssh"):
        return []
    return [*dict.fromkeys(settings.load(settings.Hosts).ssh)]


def run(
    host: str, command: Sequence[str], *, caller: str, timeout: float | None, stdin: bytes = b""
) -> Reply:
    """With no `timeout` it waits for as long as the connection stays alive."""
    import subprocess

    if host not in (known := hosts()):
        raise WrongUsage(
            f"{host} is not in the setting hosts.ssh: {words.some(known) or 'none is'}"
        )
    patience = max(1, round(settings.load(settings.Hosts).timeout.seconds))
    options = [word for each in (*_OPTIONS, f"ConnectTimeout={patience}") for word in ("-o", each)]
    line = shlex.join(["sh", "-c", _FAR_SIDE, "sh", f"{CALLER}={caller}", *command])
    env = {name: value for name, value in os.environ.items() if not name.startswith(_NEVER_SENT)}
    try:
        done = subprocess.run(
            [programs.find("ssh"), "-T", *options, "--", host, line],
            input=stdin,
            capture_output=True,
            env=env,
            timeout=timeout,
        )
    except subprocess.TimeoutExpired as error:
        raise CouldNotLook(f"{host} did not answer within {timeout:g}s") from error
    reply = Reply(
        done.returncode, *(x.decode(errors="replace") for x in (done.stdout, done.stderr))
    )
    said = words.one_line(reply.err)[-300:]
    if reply.code == _NOT_FOUND:
        raise CouldNotLook(f"{host} has no {command[0]}; run fleet up there: {said}")
    if reply.code == FAILED or reply.code < 0:
        raise CouldNotLook(f"ssh to {host} failed: {said}")
    return reply


def ask(host: str, *command: str) -> dict[str, Any]:
    """The JSON of a tool that only looks."""
    limit = settings.load(settings.Hosts).timeout.seconds
    reply = run(host, [*command, "--json"], caller=os.uname().nodename, timeout=limit)
    return store.parse(json_in(reply), dict[str, Any], f"the answer of {host}")


def json_in(reply: Reply) -> str:
    """A shell's start-up files may print before it."""
    return reply.out.rstrip("\n").rpartition("\n")[2]


def ask_all(*command: str) -> dict[str, dict[str, Any] | CouldNotLook]:
    """Every host at once."""

    def one(host: str) -> dict[str, Any] | CouldNotLook:
        try:
            return ask(host, *command)
        except CouldNotLook as error:
            return error

    if not (names := hosts()):
        return {}
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(len(names)) as pool:
        return dict(zip(names, pool.map(one, names), strict=True))
