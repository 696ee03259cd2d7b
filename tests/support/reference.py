"""Writes docs/commands.md: `.venv/bin/python -m tests.support.reference`."""

import re

import click

from fleettools import menu
from fleettools.cli import TOOLS
from fleettools.core import command
from tests.support.box import ROOT
from tests.support.commands import every_command

PATH = ROOT / "docs/commands.md"
HEAD = """\
# Commands

This page is made from each command's `--help`. Each also takes `--json`. `-n`, or `--dry-run`, says
what would happen and does nothing. A UUID can be [a task's slug](sessions.md#naming-a-session).
"""


def _help(words, entry):
    context = click.Context(entry, info_name=words, terminal_width=100, **command.HELP)
    text = entry.get_help(context).removeprefix("Usage: ")
    text = re.sub(r"\n  (--json|(-h, )?--help|-n, --dry-run) .*", "", text)
    text = re.sub(r"\n\nOptions:(?=\n\n)", "", text).replace("\n\nExample:\n  ", "\n\nExample: ")
    takes_n = any(parameter.name == "dry_run" for parameter in entry.params)
    return text.replace("[OPTIONS]", "[-n] [OPTIONS]" if takes_n else "[OPTIONS]", 1)


def page():
    commands, parts = every_command(), [HEAD]
    for heading, names in menu.BY_TASK.items():
        parts.append(f"## {heading}\n")
        for name in (name if name in TOOLS else f"fleet {name}" for name in names.split()):
            parts += [
                f"### `{words}`\n\n```\n{_help(words, entry)}\n```\n"
                for words, entry in commands.items()
                if f"{words} ".startswith(f"{name} ") and not isinstance(entry, click.Group)
            ]
    return "\n".join(parts)


if __name__ == "__main__":
    PATH.write_text(page())
