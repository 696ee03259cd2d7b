"""`fleet config`."""

from __future__ import annotations

from typing import Any

import click

from fleettools.core import channels, settings
from fleettools.core.command import command, dry_run
from fleettools.core.verdict import Answer, CouldNotLook, WrongUsage

URLS = ("alerts.urls", "boards.announce_to")


def _keys(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    return [key for key in settings.names() if key.startswith(typed)]


@command(example="fleet config session_cap.max_sessions 20")
@click.argument("key", metavar="[TABLE.KEY", required=False, shell_complete=_keys)
@click.argument("text", metavar="[VALUE]]", required=False)
@dry_run
def config(key: str | None, text: str | None, dry_run: bool) -> Answer:
    """Show the settings, or show or change one."""
    if key is None:
        values = {name: _masked(name, settings.get(name)) for name in settings.names()}
        listing = "\n".join(f"{name} = {settings.show(value)}" for name, value in values.items())
        strays = [name for name in settings.written() if name not in settings.TABLES]
        notes = [f"{settings.path()} has {name}, which no tool reads." for name in strays]
        return Answer(listing, notes=notes, settings=values)
    if text is None:
        value = settings.get(key)
        return Answer(settings.show(value), key=key, value=value)
    value = settings.parse(key, text)
    if settings.known(key).startswith("decide."):
        from fleettools.observe import caller

        caller.insist_on_no_session("choosing who may answer for you")
    if settings.known(key) in URLS:
        _check_urls(value)
    notes = []
    if not dry_run:
        settings.put(key, value)
        notes = _reschedule()
    value = _masked(settings.known(key), value)
    said = f"OK {key} {'would be' if dry_run else 'is now'} {settings.show(value)}"
    return Answer(said, notes=notes, key=key, value=value)


def _reschedule() -> list[str]:
    from fleettools.install import change, schedule

    try:
        changes = change.carry_out(lambda _: schedule.follow_settings(), dry_run=False)
    except CouldNotLook as error:
        return [f"The jobs may not match the settings: {error}; run fleet up"]
    return [f"Also changed: {what}" for what in changes]


def _masked(name: str, value: Any) -> object:
    return list(map(channels.masked, value)) if name in URLS else value


def _check_urls(urls: Any) -> None:
    try:
        for url in urls:
            channels.service(url)
    except CouldNotLook as error:
        raise WrongUsage(str(error)) from error
