"""Runs first in a new pane, and becomes Claude Code with its starter's environment.

tmux would hand over its server's environment instead, and would show ours on a command line.
The orders come in a private file, which is removed here. This runs as a script, on the standard
library alone.
"""

import json
import os
import signal
import sys

PANE_VARIABLES = ("TMUX", "TMUX_PANE", "TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION")


def main(path: str) -> None:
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
