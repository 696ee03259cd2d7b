"""The UUID argument, which completes to UUIDs described by name."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from fleettools.core.verdict import CouldNotLook
from fleettools.core.words import one_line
from fleettools.observe import roster
from fleettools.records import session as records

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

F = TypeVar("F", bound=Callable[..., Any])


def sid_option(function: F) -> F:
    explained = "The session; by default, the caller's own."
    return click.option("--sid", metavar="UUID", help=explained, shell_complete=_uuids(False))(
        function
    )


def _uuids(ended: bool) -> Callable[[click.Context, object, str], list[CompletionItem]]:
    def complete(_context: click.Context, _parameter: object, typed: str) -> list[CompletionItem]:
        from click.shell_completion import CompletionItem

        try:
            live = {s.sid: s.name for s in roster.read().sessions if s.sid}
            gone = {r.sid: r.name for r in records.ended()[0] if r.sid not in live} if ended else {}
        except CouldNotLook:
            return []
        choices = gone if ended else live
        return [
            CompletionItem(sid, help=one_line(name))
            for sid, name in choices.items()
            if sid.startswith(typed)
        ]

    return complete


def uuid(*, ended: bool = False, many: bool = False, required: bool = True) -> Callable[[F], F]:
    return click.argument(
        "targets" if many else "target",
        metavar="UUID..." if many else "UUID" if required else "[UUID]",
        nargs=-1 if many else 1,
        required=required,
        shell_complete=_uuids(ended),
    )
