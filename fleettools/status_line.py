"""The status line. It reads only its input, since it runs all the time in every session."""

import json
import sys

from fleettools.core import words
from fleettools.records import status_line


def main(received: bytes) -> None:
    payload = json.loads(received)
    window = payload.get("context_window") or {}
    usage = window.get("current_usage") or {}
    tokens = sum(count or 0 for name, count in usage.items() if name.endswith("input_tokens"))
    # No newline: the person's own status line, if they have one, follows.
    sys.stdout.write(f"context {words.context(tokens, window.get('context_window_size'))} ")
    if "/" not in (sid := payload["session_id"]):
        status_line.save(sid, payload)
