"""`ccswitch config`: a short way to `fleet config ccswitch.KEY`."""

from __future__ import annotations

import os

import click

from fleettools.core import programs, settings
from fleettools.core.command import command, dry_run, wants_json
from fleettools.core.verdict import Answer


@command(example="ccswitch config auto_move true")
@click.argument("key", metavar="[KEY", required=False)
@click.argument("value", metavar="[VALUE]]", required=False)
@dry_run
def config(key: str | None, value: str | None, dry_run: bool) -> Answer:
    """Show the settings of ccswitch, or show or change one."""
    if key is None:
        ours = (name for name in settings.names() if name.startswith("ccswitch."))
        values = {name.partition(".")[2]: settings.get(name) for name in ours}
        listing = "\n".join(f"{name} = {settings.show(each)}" for name, each in values.items())
        return Answer(listing, settings=values)
    fleet, options = programs.ours("fleet"), ["--json"] * wants_json() + ["-n"] * dry_run
    words = [f"ccswitch.{key.removeprefix('ccswitch.')}", *([] if value is None else [value])]
    return programs.become([fleet, "config", *options, "--", *words], os.environ)
