"""`fleet shell-init`: `ccswitch exec` for sessions that are typed by hand."""

from __future__ import annotations

import os
import shlex

import click

from fleettools.core import programs
from fleettools.core.command import command
from fleettools.core.verdict import Answer

_POSIX = """\
function claude {{
    {cap} check >/dev/null 2>&1 || [ $? -ne 1 ] ||
        echo "claude: the fleet is full; see session-cap check" >&2
    if {switch} exec -n -- claude "$@" >/dev/null 2>&1; then
        {switch} exec -- claude "$@"
    else
        command claude "$@"
    fi
}}"""
_FISH = """\
function claude
    {cap} check >/dev/null 2>&1
    test $status -eq 1; and echo "claude: the fleet is full; see session-cap check" >&2
    if {switch} exec -n -- claude $argv >/dev/null 2>&1
        {switch} exec -- claude $argv
    else
        command claude $argv
    end
end"""


@command(example='eval "$(fleet shell-init bash)"', name="shell-init")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]), required=False)
def shell_init(shell: str | None) -> Answer:
    """Print a `claude` function that starts on the best account and warns at the cap."""
    shell = shell or os.path.basename(os.environ.get("SHELL", ""))
    cap, switch = (shlex.quote(programs.ours(tool)) for tool in ("session-cap", "ccswitch"))
    script = (_FISH if shell == "fish" else _POSIX).format(cap=cap, switch=switch)
    return Answer(script, script=script)
