"""Which sub-agent is subscribing. Only a hook is told, so it leaves a note for the command."""

from __future__ import annotations

import os
import time

from fleettools.core import paths

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAIN = "main"
FRESH_FOR = 300


def has_work(payload: dict[str, Any]) -> bool:
    is_bash = payload["hook_event_name"] == "PreToolUse" and payload["tool_name"] == "Bash"
    return is_bash and "review-sub add" in payload["tool_input"].get("command", "")


def handle(payload: dict[str, Any]) -> None:
    from fleettools.core import files

    files.prune(_folder(), FRESH_FOR)
    agent = "".join(filter(str.isalnum, str(payload.get("agent_id") or MAIN)))
    command = payload["tool_input"]["command"].encode(errors="replace")
    files.replace(f"{_folder()}/{payload['session_id']}.{agent}", command, durable=False)


def calling(sid: str, argument: str) -> list[str]:
    """The agents of this session that may be the one that gave this argument."""
    import re

    from fleettools.core import files

    recent = {
        name.partition(".")[2]: files.read_text(path) or ""
        for name in files.names(_folder())
        if name.startswith(f"{sid}.")
        and files.written_since(path := os.path.join(_folder(), name), time.time() - FRESH_FOR)
    }
    word = re.compile(rf"(?<![\w#/]){re.escape(argument)}(?!\w)")
    return [agent for agent, command in recent.items() if word.search(command)] or list(recent)


def _folder() -> str:
    return paths.jobs("review-sub", "lanes")
