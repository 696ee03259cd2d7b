"""Runs first in a new pane, and becomes Claude Code with its starter's environment.

tmux would hand over its server's environment instead, and would show ours on a command line.
The orders come in a private file, which is removed here. It appears only once this process is on
record, so a starter that is killed leaves no session that the cap and the slug know nothing of.
This runs as a script, on the standard library alone.
"""

import fcntl
import json
import os
import signal
import sys
import time

LOCK = "starter"
PANE_VARIABLES = ("TMUX", "TMUX_PANE", "TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION")


def await_orders(path: str) -> bool:
    """False if the starter, which holds the lock beside them, has gone without giving any."""
    try:
        with open(os.path.join(folder := os.path.dirname(path), LOCK)) as lock:
            while not os.path.exists(path) and _is_held(lock.fileno()):
                time.sleep(0.002)
        if os.path.exists(path):
            return True
        os.unlink(lock.name)
        os.rmdir(folder)
    except OSError:
        pass
    return False


def _is_held(lock: int) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False


def main(path: str) -> None:
    if not await_orders(path):
        return
    with open(path, encoding="ascii") as file:
        orders = json.load(file)
    os.unlink(path)
    os.chdir(orders["cwd"])
    from_pane = [*PANE_VARIABLES, *orders["from_server"]]
    env = {name: value for name, value in orders["env"].items() if name not in PANE_VARIABLES}
    env |= {name: os.environ[name] for name in from_pane if name in os.environ}
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execve(orders["command"][0], orders["command"], env | {"PWD": orders["cwd"]})


if __name__ == "__main__":
    main(sys.argv[1])
