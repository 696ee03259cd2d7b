"""Choosing whom a fault strikes, and when. At a random moment, most tools are only loading."""

from __future__ import annotations

from contextlib import suppress
from random import Random

import psutil

from fleettools.core import clock
from fleettools.rehearsal.soak.fleet import Fleet

WATCHER = "fleettools.nudge.watcher"
TMUX_ACTS = {"new-session", "new-window", "respawn-pane", "paste-buffer"}
AIM_FOR = 4.0


def tool(fleet: Fleet, dice: Random) -> psutil.Process | None:
    """A command, a hook or a sweep."""
    return _one_of(fleet, dice, watcher=False)


def watcher(fleet: Fleet, dice: Random) -> psutil.Process | None:
    return _one_of(fleet, dice, watcher=True)


def tool_at_tmux(fleet: Fleet, dice: Random) -> psutil.Process | None:
    """The next one that has tmux start a session, or type into one."""
    older = known = set(psutil.pids())
    for _ in clock.ticks(AIM_FOR, every=0.004):
        now = set(psutil.pids())
        # A child is looked at twice, since at first it may not yet run its own program.
        for client in fleet.box.processes(now - older):
            with suppress(psutil.Error):
                if TMUX_ACTS & {*client.cmdline()} and _is_ours(fleet, parent := client.parent()):
                    return parent
        if fleet.calm.is_set():
            break
        older, known = known, now
    return None


def _one_of(fleet: Fleet, dice: Random, *, watcher: bool) -> psutil.Process | None:
    found = []
    for process in fleet.box.processes():
        with suppress(psutil.Error):
            if _is_ours(fleet, process) and (WATCHER in process.cmdline()) == watcher:
                found.append(process)
    if not found:
        return None
    chosen = dice.choice(found)
    if dice.random() < 0.7:
        with suppress(psutil.Error):
            before = _open_state(fleet, chosen)
            any(_open_state(fleet, chosen) - before for _ in clock.ticks(AIM_FOR, every=0.01))
    return chosen


def _open_state(fleet: Fleet, process: psutil.Process) -> set[str]:
    """Every act begins by taking a lock or writing a record."""
    paths = (each.path for each in process.open_files())
    return {path for path in paths if path.startswith(f"{fleet.box.config}/jobs/")}


def _is_ours(fleet: Fleet, process: psutil.Process | None) -> bool:
    """Not what runs in a pane, which is about to become a session."""
    if not process or process.cmdline()[:1] != [str(fleet.clock.python)]:
        return False
    parent = process.parent()
    return not (parent and parent.name().startswith("tmux"))
