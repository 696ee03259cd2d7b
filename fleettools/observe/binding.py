"""Which account a session is on, from its own process each time. Nothing is taken on trust."""

from __future__ import annotations

import os
from enum import StrEnum
from functools import cache

import msgspec

from fleettools.core import files, paths, process, store
from fleettools.core.process import Process
from fleettools.core.verdict import CouldNotLook
from fleettools.observe.roster import Session
from fleettools.records import accounts, meter
from fleettools.records.meter import Window


class Way(StrEnum):
    """How it can be moved."""

    LIVE = "live"
    RESTART = "restart"
    NEVER = "never"


class Binding(msgspec.Struct, frozen=True):
    account: str | None
    """None when it runs on a credential that is none of the accounts', or may not be."""
    way: Way
    why: str
    since: float
    link: str | None = None


def of_session(session: Session) -> Binding:
    if session.agent.is_wired:
        return of(session.process)
    return Binding(None, Way.NEVER, f"it runs {session.agent.title}", session.process.started_at)


def of(running: Process) -> Binding:
    variable, born = process.variables(running.pid), running.started_at
    if not variable("HOME") and not variable("PATH"):
        raise CouldNotLook(f"cannot read the environment of process {running.pid}")
    if billed := next(filter(variable, accounts.KEY_VARIABLES + accounts.CLOUD_VARIABLES), None):
        return Binding(None, Way.NEVER, f"it runs on {billed}, not on a subscription", born)
    if rivals := rivals_in_settings():
        return Binding(None, Way.NEVER, f"{rivals[0]} in settings.json beats any login", born)
    if token := variable(accounts.OAUTH_VARIABLE):
        return Binding(owner_of(token), Way.RESTART, "a token is in its environment", born)
    folder = variable("CLAUDE_CONFIG_DIR") or paths.home()
    if not accounts.is_link(folder):
        return Binding(accounts.at(folder), Way.RESTART, "it runs through no link", born)
    with files.trying("read", folder):
        since = os.lstat(folder).st_mtime
    return Binding(accounts.at(folder), Way.LIVE, "it runs through a link", since, folder)


@cache
def rivals_in_settings() -> list[str]:
    own = store.read_object(paths.home("settings.json"))
    rivals = {
        "apiKeyHelper",
        accounts.OAUTH_VARIABLE,
        *accounts.KEY_VARIABLES,
        *accounts.CLOUD_VARIABLES,
    }
    return sorted(rivals & {*own, *(own.get("env") or ())})


def owner_of(token: str) -> str | None:
    for name in accounts.added():
        if accounts.kind(name) == accounts.MINTED and accounts.holds_token(name, token):
            return name
    return None if accounts.has_stored_default() else accounts.DEFAULT


def brief(account: str, known: dict[str, Window]) -> str:
    """As in `work 5h 12% 7d 34%`."""
    shown = {meter.FIVE_HOUR: "5h", meter.WEEK: "7d"}
    windows = [f"{v} {known[k].used:.0%}" for k, v in shown.items() if k in known]
    return " ".join([account, *windows])
