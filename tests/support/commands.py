"""Every command of every tool."""

import click

from fleettools.cli import TOOLS
from fleettools.core import command


def every_command():
    """Each one by the words that call it. A group comes before its commands."""

    def walk(words, entry):
        yield words, entry
        if isinstance(entry, click.Group):
            for name in entry.list_commands(None):
                yield from walk(f"{words} {name}", entry.get_command(None, name))

    return dict(pair for name, where in TOOLS.items() for pair in walk(name, command.load(where)))
