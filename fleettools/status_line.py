"""The status line. It runs all the time, so it reads only its input and a few small files."""

import json
import sys

from fleettools.core import words
from fleettools.records import accounts, status_line


def main(received: bytes) -> None:
    payload = json.loads(received)
    window = payload.get("context_window") or {}
    usage = window.get("current_usage") or {}
    tokens = sum(count or 0 for name, count in usage.items() if name.endswith("input_tokens"))
    # No newline: the person's own status line, if they have one, follows.
    sys.stdout.write(f"context {words.context(tokens, window.get('context_window_size'))} ")
    if "/" in (sid := payload["session_id"]):
        return
    try:
        if payload.get("rate_limits") or accounts.added():
            from fleettools.ccswitch import free_reading

            shown = free_reading.take(payload, status_line.load(sid).get("payload"))
            sys.stdout.write(f"· {shown} " if shown else "")
    finally:
        status_line.save(sid, payload)
