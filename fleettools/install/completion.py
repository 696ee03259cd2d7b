"""`fleet completion`."""

from __future__ import annotations

import click
from click.shell_completion import get_completion_class

from fleettools.cli import TOOLS
from fleettools.core.command import command, completion_variable
from fleettools.core.verdict import Answer


@command(example='eval "$(fleet completion zsh)"    # in ~/.zshrc, after compinit')
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> Answer:
    """Print shell code that completes the tools and UUIDs."""
    kind = get_completion_class(shell)
    assert kind
    each = (kind(click.Command(name), {}, name, completion_variable(name)) for name in TOOLS)
    script = "\n".join(tool.source() for tool in each)
    return Answer(script, script=script)
