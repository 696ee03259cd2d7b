"""`--host`: handing the command that was typed here to another machine."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from typing import Any, NoReturn

import click
import msgspec

from fleettools.act import admit
from fleettools.core import scrub, ssh, store, words
from fleettools.core.command import say, wants_json
from fleettools.core.verdict import CouldNotLook, TurnedAway, Verdict, WrongUsage
from fleettools.observe import caller

AUTO = "auto"

host_option = click.option("--host", metavar="NAME", help="Run this there. One of hosts.ssh.")


def is_meant(host: str | None) -> bool:
    return host not in (None, ssh.HERE)


def hand_over(host: str | None, stdin: str = "", **instead: object) -> NoReturn:
    """Ends with its output and its exit code. `instead` replaces some of the parameters."""
    assert host
    context = click.get_current_context()
    command = _as_typed(context, context.params | {"host": None} | instead)
    if any(scrub.redact(word) != word for word in command) or scrub.holds_a_token(stdin):
        raise WrongUsage("this seems to hold a secret, and none is sent to another machine")
    who = f"{caller.described(own)}, on" if (own := caller.session()) else "a shell on"
    try:
        reply = ssh.run(
            host, command, caller=f"{who} {os.uname().nodename}", timeout=None, stdin=stdin.encode()
        )
    except CouldNotLook as error:
        raise CouldNotLook(f"{error}; whether it ran there is not known", host=host) from error
    out = reply.out
    if wants_json():
        answer = store.parse(ssh.json_in(reply), dict[str, Any], f"the answer of {host}")
        out = msgspec.json.encode(answer | {"host": host}).decode() + "\n"
    sys.stderr.write(words.printable(reply.err))
    sys.stdout.write(words.printable(out) if sys.stdout.isatty() else out)
    raise click.exceptions.Exit(reply.code)


def _as_typed(context: click.Context, values: Mapping[str, Any]) -> list[str]:
    options, arguments = ["--json"] * wants_json(), []
    for parameter in context.command.params:
        value = values.get(parameter.name or "")
        for each in value if isinstance(value, tuple) else [value]:
            if each is None or each is False or each == float("inf"):
                continue
            if isinstance(parameter, click.Option):
                options += [parameter.opts[-1], *([] if each is True else [str(each)])]
            else:
                arguments.append(str(each))
    return [*context.command_path.split(), *options, "--", *arguments]


def roomiest() -> str:
    """The machine with the most free slots. This one wins a tie."""
    here = admit.look()
    found: dict[str, Any] = {ssh.HERE: here.facts() | {"verdict": here.verdict.word}}
    found |= ssh.ask_all("session-cap", "check")
    room, full = {}, []
    for host, answer in found.items():
        verdict = answer.get("verdict") if isinstance(answer, dict) else None
        if verdict == Verdict.OK.word:
            room[host] = answer["max_sessions"] - answer["live"]
        elif verdict == Verdict.REFUSED.word:
            full.append(host)
        else:
            say(f"The room on {host} is UNKNOWN: {answer.get('reason', '') if verdict else answer}")
    if not room:
        failure = TurnedAway if full else CouldNotLook
        raise failure(f"no host is known to have room; full: {words.some(full) or 'none'}")
    say(f"Starting on {(best := max(room, key=room.__getitem__))}, which has room for {room[best]}")
    return best
