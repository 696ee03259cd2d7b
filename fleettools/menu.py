"""`fleet`: its subcommands, loaded on demand, and the help that lists every tool by task."""

from __future__ import annotations

import click

from fleettools.cli import TOOLS
from fleettools.core import command

SUBCOMMANDS = {
    "attach": "fleettools.sessions.attach:attach",
    "completion": "fleettools.install.completion:completion",
    "config": "fleettools.install.config:config",
    "ctx": "fleettools.sessions.reading:ctx",
    "demo": "fleettools.rehearsal.demo:demo",
    "down": "fleettools.install.down:down",
    "last": "fleettools.sessions.reading:last",
    "status": "fleettools.sessions.status:status",
    "task": "fleettools.tasks.cli:task",
    "up": "fleettools.install.up:up",
    "wait": "fleettools.sessions.wait:wait",
}

BY_TASK = {
    "Every day": "status start-operator msg attach last wait",
    "Ending and resuming": "session-exit session-resume task",
    "For scripts": "session-cap session-pulse session-id find-pane ctx",
    "Setting up": "up down config completion demo fleet-e2e",
}


class Menu(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(SUBCOMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in TOOLS and not ctx.resilient_parsing:
            ctx.fail(f"{cmd_name} is a command of its own: run it without `fleet`.")
        return command.load(SUBCOMMANDS[cmd_name]) if cmd_name in SUBCOMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, names in BY_TASK.items():
            with formatter.section(heading):
                formatter.write_dl([_row(name) for name in names.split()])


def _row(name: str) -> tuple[str, str]:
    summary = command.load((SUBCOMMANDS | TOOLS)[name]).get_short_help_str(80)
    return (name if name in TOOLS else f"fleet {name}").ljust(16), summary


@click.group(cls=Menu, context_settings=command.HELP, epilog="\b\nExample:\n  fleet status")
@click.version_option(package_name="fleettools", message="fleettools %(version)s")
def fleet() -> None:
    """Keep a fleet of Claude Code sessions in tmux alive.

    Every tool exits 0 for ok, 1 for refused and 2 for could not look, and takes --json.
    """
