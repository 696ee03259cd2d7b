"""The end of a soak: each conversation gets what it is still owed, and is then resumed afresh."""

from __future__ import annotations

import json
import time

from fleettools.core import clock
from fleettools.core.verdict import Refused
from fleettools.records.session import Departure
from fleettools.rehearsal.soak.fleet import Abandoned, Fleet
from fleettools.rehearsal.soak.ledger import Life, Promise, Recall
from fleettools.rehearsal.soak.model import RECALL
from fleettools.rehearsal.soak.person import Person

PATIENCE = 90.0
"""Seconds that any one step may take, now that nothing goes wrong any more."""
EVERY = 0.5


class Closing:
    def __init__(self, fleet: Fleet, person: Person, sid: str) -> None:
        self._fleet, self._person, self._sid = fleet, person, sid

    def run(self) -> None:
        recalls = self._fleet.ledger.recalls
        try:
            self._await_post()
            if (life := self._life()) and life.born < self._fleet.ledger.calm_at:
                self._exit()
            self._ask()
            self._exit()
        except Refused as refusal:
            recalls.setdefault(self._sid, Recall()).problem = str(refusal)

    def _await_post(self) -> None:
        """Nothing here prods the watcher. What does not come is for the audit to name."""
        sent = [m for m in self._fleet.ledger.messages if m.sid == self._sid]
        owed = [message.mark for message in sent if message.promise is Promise.ONCE]
        deadline = time.monotonic() + PATIENCE
        while owed and time.monotonic() < deadline:
            told = self._fleet.told(self._sid)
            if any(mark in told for mark in owed):
                deadline = time.monotonic() + PATIENCE
            owed = [mark for mark in owed if mark not in told]
            if owed and (life := self._life()):
                self._person.attend(life.pid, self._sid)
            elif owed and not self._has_expired():
                self._resume()
            if self._fleet.abandoned.wait(EVERY if owed else 0):
                raise Abandoned
        self._fleet.ledger.overdue.extend(owed)

    def _has_expired(self) -> bool:
        """If so, it is for the watcher to bring it back."""
        ended = json.loads(self._fleet.run("fleet", "status", "--ended", "--json").stdout)
        rows = (row for row in ended.get("sessions", []) if row["sid"] == self._sid)
        return any(row["reason"] == Departure.EXPIRED for row in rows)

    def _resume(self) -> None:
        for _ in clock.ticks(PATIENCE, EVERY):
            if self._life():
                return
            if not (call := self._fleet.run("session-resume", self._sid)).exit:
                return
        raise Refused(f"it did not resume: {call.said}")

    def _ask(self) -> None:
        for _ in clock.ticks(PATIENCE, EVERY):
            self._resume()
            call = self._fleet.run("msg", self._sid, RECALL, "--wait", "--timeout", "30s")
            if self._sid in self._fleet.ledger.recalls:
                return
        raise Refused(f"it was resumed, and took no turn: {call.said}")

    def _exit(self) -> None:
        for _ in clock.ticks(PATIENCE, EVERY):
            if not (life := self._life()):
                return
            self._person.attend(life.pid, self._sid)
            self._person.clear(life.pid)
            if not (call := self._fleet.run("session-exit", self._sid)).exit:
                any(life.gone for _ in clock.ticks(PATIENCE))
                return
        raise Refused(f"it would not leave: {call.said}")

    def _life(self) -> Life | None:
        return next((life for life in self._fleet.running() if life.sid == self._sid), None)
