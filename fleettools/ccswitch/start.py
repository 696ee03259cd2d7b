"""`ccswitch exec`: starting Claude Code on the best account."""

from __future__ import annotations

import os
import time
from contextlib import suppress
from itertools import pairwise

import click

from fleettools.act import environment
from fleettools.ccswitch import choice, journal, pool, sharing
from fleettools.ccswitch.choice import Seat, Standing
from fleettools.ccswitch.pool import Pool
from fleettools.core import paths, process, programs, store
from fleettools.core.command import command, dry_run, say
from fleettools.core.log import log
from fleettools.core.verdict import Answer, CouldNotLook, Refused
from fleettools.observe import binding, flags
from fleettools.records import accounts, lease
from fleettools.records import session as records
from fleettools.records import task as tasks
from fleettools.records.markers import HELD

RESERVED_FOR = 120
# What these change must be the person's own, and not one account's.
_SUBCOMMANDS = """accept-program agents attach auth auto-mode doctor gateway import install kill
    logs mcp plugin plugins purge respawn rm setup-token stop update upgrade""".split()


@command(example="ccswitch exec -- claude --model opus", name="exec")
@click.option("--account", metavar="NAME", help="This one, instead of the best.")
@dry_run
@click.argument("words", nargs=-1, required=True, metavar="-- claude [ARGS]...")
def exec_(account: str | None, dry_run: bool, words: tuple[str, ...]) -> Answer:
    """Become Claude Code on the best account, through a link by which it can be moved.

    With no accounts added, or if choosing one fails, it is plain claude.
    """
    programs.find(words[0])
    env, chosen = dict(os.environ), None
    try:
        if account or _is_ours_to_place(words[1:]):
            chosen, env = _place(account, words[1:], dry_run=dry_run)
    except Exception as error:
        if account:
            raise
        log("ccswitch", f"EXEC no account was chosen: {error!r}")
        say(f"ccswitch could not choose an account, so this is plain claude: {error}")
    if dry_run:
        return Answer(f"OK would start on account {chosen or accounts.DEFAULT}", would_use=chosen)
    return programs.become(words, env)


def _is_ours_to_place(arguments: tuple[str, ...]) -> bool:
    billed = any(map(os.environ.get, accounts.KEY_VARIABLES + accounts.CLOUD_VARIABLES))
    # A token that is not the person's usual one was put there to be used.
    token = os.environ.get(accounts.OAUTH_VARIABLE)
    chosen = token and binding.owner_of(token) != accounts.DEFAULT
    values = {value for _, given in flags.parse(arguments) for value in given}
    first = next((word for word in arguments if word not in values and word[:1] != "-"), None)
    subcommand = first in _SUBCOMMANDS and not {"-p", "--print"} & {*arguments}
    # A background worker is started by Claude Code's own service, and not by this process.
    other = {*arguments} & {"--bg", "--background", "-v", "--version", "-h", "--help"}
    return bool(accounts.added()) and not (billed or chosen or subcommand or other)


def _held_on(sid: str | None) -> str | None:
    record = records.ended_as(sid) if sid and tasks.is_uuid(sid) else None
    stays = journal.stays(record.sid) if record and record.thread in HELD.all() else []
    return stays[-1][1] if stays and accounts.kind(stays[-1][1]) else None


def _place(
    wanted: str | None, arguments: tuple[str, ...], *, dry_run: bool
) -> tuple[str, dict[str, str]]:
    """Ranks and reserves under one lock, so that starts at the same moment spread out."""
    model = flags.value(arguments, "--model") or os.environ.get("ANTHROPIC_MODEL")
    with suppress(CouldNotLook):
        model = model or store.read_object(paths.home("settings.json")).get("model")
    sid = next(
        (after for flag, after in pairwise(arguments) if flag in ("--session-id", "--resume")),
        None,
    )
    wanted = wanted or _held_on(sid)
    if dry_run:
        return _choose(Pool(), wanted, model)[0].name, {}

    def reserve(where: lease.Store) -> tuple[Seat, str | None]:
        with where.edit() as book:
            seat, why = _choose(Pool(book), wanted, model)
            book.grant(f"{seat.name}/{os.urandom(4).hex()}", process.me().identity, RESERVED_FOR)
        return seat, why

    try:
        seat, why = reserve(lease.store_for(pool.RESERVATIONS))
    except CouldNotLook as error:
        if not lease.sharing():
            raise
        say(f"ccswitch: the account is reserved on this machine alone: {error}")
        seat, why = reserve(lease.FileStore(pool.RESERVATIONS))
    env = _environment(seat)
    journal.decided(f"starts on {seat.numbers()}{f'; {why}' if why else ''}", sid)
    if why:
        say(f"ccswitch: {why}")
    return seat.name, env


def _choose(known: Pool, wanted: str | None, model: str | None) -> tuple[Seat, str | None]:
    if not wanted:
        seat = next(known.usable(model))
        return seat, choice.why_chosen(seat, known.rules, time.time())
    seat = known.seat(wanted)
    if known.standing(seat) is Standing.RETIRED:
        raise Refused(f"the account {wanted} is retired; run: {choice.repair(seat)}")
    return seat, None


def _environment(seat: Seat) -> dict[str, str]:
    env = accounts.without_rivals(dict(os.environ), seat.name) | {"FLEET_HOME": paths.home()}
    env.pop("CLAUDE_CONFIG_DIR", None)
    if pool.takes_a_link(seat.name):
        sharing.prepare(seat.name)
        accounts.point(link := accounts.root("links", os.urandom(6).hex()), seat.name)
        return env | {"CLAUDE_CONFIG_DIR": link}
    if seat.name != accounts.DEFAULT:
        sharing.prepare(seat.name)
        return env | {"CLAUDE_CONFIG_DIR": accounts.folder(seat.name)}
    plain = environment.for_a_child().get("CLAUDE_CONFIG_DIR")
    return env | ({"CLAUDE_CONFIG_DIR": plain} if plain else {})
