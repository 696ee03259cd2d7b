"""The person at the keyboard, who leaves drafts about and never sends one."""

from __future__ import annotations

import time
from random import Random

from fleettools.core import clock
from fleettools.rehearsal.soak.fleet import Actor, Fleet
from fleettools.rehearsal.soak.ledger import OK, Draft, new_mark

PROMPT = "❯\xa0"
LIMIT_DIALOG = "Stop and wait for limit to reset"
ECHO_WITHIN = 10.0


class Person:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._standing: dict[int, Draft] = {}

    def actor(self) -> Actor:
        return Actor("a person types a draft", 4, self.move_on)

    def move_on(self, dice: Random) -> str | None:
        """Look over the drafts that stand, give up some, and begin another."""
        with self._fleet.keyboard:
            running = [life.pid for life in self._fleet.running()]
            self._standing = {pid: d for pid, d in self._standing.items() if pid in running}
            for pid in list(self._standing):
                self._revisit(pid, erase=dice.random() < 5 / len(running))
            free = [pid for pid in running if pid not in self._standing]
            return self._type(dice.choice(free)) if free else None

    def clear(self, pid: int) -> None:
        """Also of whatever a tool left on the input line when it was killed."""
        with self._fleet.keyboard:
            self._revisit(pid, erase=True)

    def attend(self, pid: int, sid: str) -> None:
        """Claude Code can open its limit dialog with no limit in the transcript. Then no tool may
        close it, and the session is reported as waiting for a person."""
        if self._line(pid) is not None or LIMIT_DIALOG not in self._fleet.ledger.screens.get(
            pid, ""
        ):
            return
        if self._fleet.run("session-pulse", sid).said.startswith("WAITING"):
            self._press(pid, "Escape")
            self._fleet.ledger.limit_dialogs.append(sid)
            any(self._line(pid) is not None for _ in clock.ticks(ECHO_WITHIN))

    def _type(self, pid: int) -> str:
        if (line := self._line(pid)) != "":
            return "the line was not empty" if line else "no input line"
        text = f"half a thought on {(mark := new_mark())}"
        self._press(pid, "-l", text)
        for _ in clock.ticks(ECHO_WITHIN):
            if (line := self._line(pid)) is None or mark in line:
                break
        if not (line and line.startswith(text)):
            return "a tool's keys came first" if line else "the session was leaving"
        self._standing[pid] = draft = Draft(pid, mark, text, time.time(), line)
        self._fleet.ledger.drafts.append(draft)
        self._revisit(pid, erase=False)
        return OK

    def _revisit(self, pid: int, *, erase: bool) -> None:
        if (line := self._line(pid)) is None:
            return
        if draft := self._standing.get(pid):
            draft.disturbed |= line != draft.text
            for _ in clock.ticks(ECHO_WITHIN):
                if (shown := self._line(pid)) is not None:
                    draft.last_shown = shown
                if shown in (None, draft.text):
                    break
            draft.erased = erase = shown is not None and (erase or shown != draft.text)
        if erase and line:
            self._press(pid, "C-u")
            any(not self._line(pid) for _ in clock.ticks(ECHO_WITHIN))
        if erase:
            self._standing.pop(pid, None)

    def _line(self, pid: int) -> str | None:
        """What is typed on the input line; None if the screen shows no such line."""
        pane = self._pane(pid)
        rows = self._fleet.tmux("capture-pane", "-p", "-t", pane).splitlines() if pane else []
        lines = [row.removeprefix(PROMPT).strip() for row in rows if row.startswith(PROMPT)]
        if any(rows) and not lines:
            self._fleet.ledger.screens[pid] = "\n".join(filter(None, rows))
        return lines[-1] if lines else None

    def _press(self, pid: int, *keys: str) -> None:
        if pane := self._pane(pid):
            self._fleet.tmux("send-keys", "-t", pane, *keys)

    def _pane(self, pid: int) -> str | None:
        listed = self._fleet.tmux("list-panes", "-a", "-F", "#{pane_pid} #{pane_id}")
        return dict(map(str.split, listed.splitlines())).get(str(pid))
