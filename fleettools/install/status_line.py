"""Our status line in `settings.json`. The person's own stays inside its command, as written."""

from __future__ import annotations

import re
import shlex
from typing import Any

from fleettools.core import programs

Json = dict[str, Any]
# Theirs runs in the shell that it always did, and runs even if our program has been deleted.
_ALONE = "{hook} statusline 2>/dev/null || true"
_AROUND = (
    'fleet_input=$(cat); printf %s "$fleet_input" | {hook} statusline 2>/dev/null;'
    ' printf "%s\\n" "$fleet_input" | eval {theirs}'
)


def is_ours(document: Json) -> bool:
    return bool(re.search(r"/fleet-hook'? statusline 2>", _command(document)))


def added(document: Json) -> Json:
    plain = removed(document)
    hook, theirs = shlex.quote(programs.ours("fleet-hook")), _command(plain)
    command = (_AROUND if theirs else _ALONE).format(hook=hook, theirs=shlex.quote(theirs))
    options = plain["statusLine"] if theirs else {}
    return document | {"statusLine": options | {"type": "command", "command": command}}


def removed(document: Json) -> Json:
    if not is_ours(document):
        return document
    if not _command(document).startswith("fleet_input="):
        return {key: value for key, value in document.items() if key != "statusLine"}
    theirs = shlex.split(_command(document))[-1]
    return document | {"statusLine": document["statusLine"] | {"command": theirs}}


def _command(document: Json) -> str:
    line = document.get("statusLine")
    return str(line.get("command") or "") if isinstance(line, dict) else ""
