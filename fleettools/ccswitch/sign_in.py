"""Adding and removing accounts."""

from __future__ import annotations

import json
import re
import shutil
import subprocess
import sys

import click

from fleettools.ccswitch import journal, probe, sharing
from fleettools.ccswitch.choice import Seat
from fleettools.ccswitch.pool import Pool, takes_a_link
from fleettools.core import files, given, paths, plain, programs
from fleettools.core.command import command, dry_run
from fleettools.core.verdict import Answer, CouldNotLook, Refused, WrongUsage
from fleettools.observe import caller
from fleettools.records import accounts, meter, schedule
from fleettools.records.meter import Meter

SIGN_IN_TIMEOUT = 900
TERMS = "https://code.claude.com/docs/en/legal-and-compliance"


@command(example="ccswitch login work")
@click.argument("name")
@dry_run
def login(name: str, dry_run: bool) -> Answer:
    """Add one of your accounts with Claude Code's own sign-in, or sign in to it again."""
    _check_new(name)
    if dry_run:
        return Answer(f"OK would run claude auth login in {accounts.folder(name)}", name=name)
    _with_the_person(name, "auth", "login")
    return _added(name, accounts.LOGIN)


@command(example="ccswitch mint spare")
@click.argument("name")
@click.option("--stdin", is_flag=True, help="Read a token that you already have.")
@dry_run
def mint(name: str, stdin: bool, dry_run: bool) -> Answer:
    """Add one of your accounts with a token from `claude setup-token`, which lasts a year."""
    _check_new(name)
    if accounts.kind(name) == accounts.LOGIN:
        raise Refused(f"{name} is a login, and would be lost; first run: ccswitch remove {name}")
    if dry_run:
        return Answer(f"OK would keep a token in {accounts.folder(name)}", name=name)
    if stdin:
        token = given.text(sys.stdin.buffer, "the token", 4096).strip()
    else:
        _with_the_person(name, "setup-token")
        token = click.prompt(
            "Paste that token here; it is not shown", hide_input=True, err=True
        ).strip()
    if not re.fullmatch(r"[\w.~+/=-]{8,}", token, re.ASCII) or token.startswith("sk-ant-api"):
        raise WrongUsage("that is not one token from claude setup-token; nothing was kept")
    for other in accounts.added():
        if (
            other != name
            and accounts.kind(other) == accounts.MINTED
            and accounts.holds_token(other, token)
        ):
            raise Refused(f"that token is already the account {other}")
    sharing.prepare(name)
    path = accounts.folder(name, accounts.CREDENTIALS)
    kept = plain.load(path) or {}  # MCP servers' logins are in the same file
    oauth = {"accessToken": token, "scopes": ["user:inference"]}
    files.replace(path, json.dumps(kept | {"claudeAiOauth": oauth}).encode())
    return _added(name, accounts.MINTED)


@command(example="ccswitch remove spare")
@click.argument("name")
@dry_run
def remove(name: str, dry_run: bool) -> Answer:
    """Forget an account and its credential. Conversations are shared, and stay."""
    if name == accounts.DEFAULT:
        raise Refused("default is your own login, and is never changed")
    with files.locked(paths.jobs("ccswitch", "sweep.lock")):
        pool, unfinished = Pool(), name in files.names(accounts.root("accounts"))
        seat = Seat(name, "", Meter()) if unfinished and name not in pool.seats else pool.seat(name)
        if pool.problems:
            raise CouldNotLook(f"a session may be on {name}: {pool.problems[0]}")
        if seat.sessions:
            raise Refused(f"{seat.sessions} sessions are on {name}; see ccswitch switch-me --sid")
        if dry_run:
            return Answer(f"OK would remove {name}", name=name)
        if apart := sharing.prepare(name):
            raise Refused(
                f"{accounts.folder(name)} has its own {', '.join(apart)}; move or delete that first"
            )
        if seat.kind == accounts.LOGIN and not takes_a_link(name):  # it may be in a Keychain
            programs.run("claude", "auth", "logout", env=probe.environment_for(name), timeout=60)
        with files.trying("remove", accounts.folder(name)):
            shutil.rmtree(accounts.folder(name))
    meter.forget(name)
    journal.decided(f"removed the account {name}")
    notes = ["Its token stays valid until you revoke it at claude.ai.", *schedule.reload()]
    return Answer(f"OK removed {name}", notes=notes, name=name)


def _check_new(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._@+-]{0,63}", name):
        raise WrongUsage(
            "a name has up to 64 letters, digits and ._@+- and starts with a letter or digit"
        )
    if name.startswith("sk-ant-"):
        raise WrongUsage("that is a token and not a name; a token goes to --stdin")
    if name.lower() == accounts.DEFAULT:
        raise Refused("default is your own login; to renew it, run: claude auth login")
    if twins := [
        other for other in accounts.added() if other != name and other.lower() == name.lower()
    ]:
        raise Refused(f"{name} differs from the account {twins[0]} only by letter case")


def _with_the_person(name: str, *arguments: str) -> None:
    """The CLI gets the terminal, and nothing of what it shows passes through here."""
    caller.insist_on_no_session("signing in")
    if not sys.stdin.isatty():
        raise Refused("signing in takes a terminal; a token that you have goes to mint --stdin")
    claude = programs.find("claude")
    sharing.prepare(name)
    try:
        done = subprocess.run(
            [claude, *arguments], env=probe.environment_for(name), stdout=2, timeout=SIGN_IN_TIMEOUT
        )
    except subprocess.TimeoutExpired as error:
        raise CouldNotLook(f"the sign-in took over {SIGN_IN_TIMEOUT // 60} minutes") from error
    if done.returncode:
        raise Refused(f"claude {' '.join(arguments)} did not finish, so nothing was added")


def _added(name: str, kind: str) -> Answer:
    is_new = name not in accounts.added()
    files.replace(accounts.folder(name, accounts.KIND), f"{kind}\n".encode())
    meter.forget(name)
    journal.decided(f"{'added' if is_new else 'renewed'} the account {name} ({kind})")
    pool, notes = Pool(), schedule.reload()
    if kind == accounts.LOGIN:
        probe.refresh(pool.seat(name), 0)
    else:
        notes.append(
            f"It is unmeasured, and so not chosen, until you run: ccswitch preflight {name}"
        )
    if is_new and len(pool.seats) >= 2 and not pool.rules.auto_move:
        notes.append(
            "Running sessions are not moved until you run: ccswitch config auto_move true\n"
            f"Use only subscriptions that are your own, and read Anthropic's terms first: {TERMS}"
        )
    return Answer(f"OK {name} is an account", notes=notes, name=name, kind=kind)
