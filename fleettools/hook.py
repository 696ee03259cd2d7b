"""`fleet-hook`: the one process that Claude Code runs for each event.

It always exits 0: a hook that breaks must not stop a session. With nothing to do, it imports
the standard library alone.
"""

import json
import os
import sys

# Each module has `has_work(payload)`, which must stay cheap, and `handle(payload)`.
HANDLERS = ("fleettools.sessions.hooks", "fleettools.schedules.hooks")


def main() -> None:
    if sys.argv[1:] or sys.stdin.isatty():
        print("Claude Code runs fleet-hook, with an event on its standard input. See fleet up.")
        return
    received = sys.stdin.buffer.read()
    for name in HANDLERS:
        try:
            payload = json.loads(received)
            __import__(name)
            if sys.modules[name].has_work(payload):
                sys.modules[name].handle(payload)
        except Exception as error:
            _report(f"{name} failed: {error!r}")
    sys.stdout.flush()
    os._exit(0)


def _report(problem: str) -> None:
    try:
        from fleettools.core.log import log

        log("hook", problem)
    except Exception:
        print(problem, file=sys.stderr)
