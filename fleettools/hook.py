"""`fleet-hook`: the one process that Claude Code runs for each event.

It always exits 0: a hook that breaks must not stop a session. With nothing to do, it imports
the standard library alone.
"""

import gc
import json
import os
import sys

# Each module has `has_work(payload)`, which must stay cheap, and `handle(payload)`, which may
# return fields of the answer to Claude Code.
HANDLERS = (
    "fleettools.sessions.hooks",
    "fleettools.schedules.hooks",
    "fleettools.nudge.hooks",
    "fleettools.ccswitch.hooks",
    "fleettools.lane_scratch.hooks",
    "fleettools.github.lanes",
)


def main() -> None:
    if sys.argv[1:] not in ([], ["statusline"]) or sys.stdin.isatty():
        print("Claude Code runs fleet-hook, with an event on its standard input. See fleet up.")
        return
    gc.disable()
    (_status_line if sys.argv[1:] else _event)(sys.stdin.buffer.read())
    sys.stdout.flush()
    os._exit(0)


def _event(received: bytes) -> None:
    answer: dict[str, object] = {}
    for name in HANDLERS:
        try:
            payload = json.loads(received)
            __import__(name)
            if sys.modules[name].has_work(payload):
                answer |= sys.modules[name].handle(payload) or {}
        except Exception as error:
            _report(name, error)
    if answer:
        print(json.dumps(answer))


def _status_line(received: bytes) -> None:
    try:
        from fleettools import status_line

        status_line.main(received)
    except Exception as error:
        _report("the status line", error)


def _report(what: str, error: Exception) -> None:
    problem = f"{what}: {getattr(error, 'headline', f'failed: {error!r}')}"
    try:
        from fleettools.core.log import log

        log("hook", problem)
    except Exception:
        print(problem, file=sys.stderr)
