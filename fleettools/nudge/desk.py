"""Serving one session: whatever is owed to it and can be given now.

All that matters is read from disk on each visit. What a desk remembers only saves work.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import msgspec

from fleettools.act import admit, keyboard, resume, speak
from fleettools.act.launch import DiedStarting
from fleettools.core import alerts, clock, freeze, store
from fleettools.core.incidents import Finding
from fleettools.core.log import log
from fleettools.core.shared import shared
from fleettools.core.verdict import CouldNotLook, Failure
from fleettools.nudge import compaction, ladder, limits
from fleettools.nudge.conditions import Conditions, nearest_folder
from fleettools.observe import pulse, roster, transcript, warmth, work
from fleettools.observe.pulse import Reading, State
from fleettools.observe.roster import Session
from fleettools.records import post
from fleettools.records import session as records
from fleettools.records import task as tasks
from fleettools.records.markers import STOOD_DOWN
from fleettools.records.post import (
    Compact,
    Entry,
    File,
    Item,
    Ladder,
    Letter,
    Pid,
    Time,
    Unstuck,
    Wake,
    Work,
)
from fleettools.records.session import Departure, SessionRecord

SOURCE = "post for "
LOOK_ANYWAY_AFTER = 600.0
TELL_AFTER = 1800.0
"""Seconds for which something that may pass by itself holds mail up before a person is told."""

_fleet = shared(roster.read)
I = TypeVar("I", bound=Item)  # noqa: E741


class Desk:
    def __init__(self, thread: str, poke: Callable[[], None], *, has_alert: bool = False) -> None:
        self.thread = thread
        self.pid: int | None = None
        self.again_at = 0.0
        self.folders: set[str] = set()
        self.empty = False
        self._conditions = Conditions(poke)
        self._troubles: list[Finding] = []
        self._has_alert = has_alert
        self._failing_since: float | None = None
        self._logged = ""
        self._folders: set[str] = set()

    def visit(self) -> None:
        """Afterwards `again_at` and `folders` say what should bring the next visit."""
        self.again_at, self._folders, self._troubles = time.time() + LOOK_ANYWAY_AFTER, set(), []
        tried = self._attempt("its post", self._serve)
        self.folders = self._folders
        if tried and not self._troubles:
            self._failing_since = None
        # A visit that could try nothing does not show that a trouble is over.
        if self._troubles or (tried and self._has_alert):
            news = alerts.report({SOURCE + self.thread: self._troubles})
            self._has_alert = bool(self._troubles)
            if news:
                alerts.send()

    def _serve(self) -> bool:
        """Whether there was a chance to deliver, or nothing to deliver."""
        mail = post.paths_of(Letter, self.thread)
        letter = next(filter(None, (self._open(path, Letter) for path in mail)), None)
        armed = list(filter(None, (self._open(p, Wake) for p in post.paths_of(Wake, self.thread))))
        entries: list[Entry[Any]] = [*armed, letter] if letter else [*armed]
        self.empty = not (entries or self._troubles)
        for entry in entries:
            if entry.item.attempt and speak.has_arrived(entry.item.attempt):
                return self._delivered(entry)
        if not entries:
            return True
        if frozen := freeze.notice():
            self._log_once("frozen", f"holding the post of {self.thread}: the fleet is {frozen}")
            return False
        if not (session := self._session()):
            self._serve_absent(letter, armed)
            return True
        reading = pulse.read(session)
        if reading.pulse.state is State.UNKNOWN:
            raise CouldNotLook(reading.pulse.evidence)
        if unstuck := next((e for e in armed if isinstance(e.item.when, Unstuck)), None):
            self._attempt("a wake", partial(self._offer_unstuck, unstuck, reading), session.label)
            return True
        if reading.pulse.state in (State.WORKING, State.STALLED, State.WAITING):
            self._conditions.forget_results()
            if not session.entry or session.entry.status not in ("busy", "waiting"):
                # The roster will not change again when this passes.
                self._soon(0.05 if reading.pulse.state.in_turn else 5)
            elif not session.agent.is_wired:
                self._soon(1 if letter else 5)
            return False
        for entry in sorted(entries, key=_precedence):
            what, offer = (
                ("mail", self._offer_letter) if entry is letter else ("a wake", self._offer)
            )
            if self._attempt(what, partial(offer, entry, reading), session.label):
                break
        return True

    def _offer(self, entry: Entry[Wake], reading: Reading) -> bool:
        """Whether it has had its turn, so that nothing else is to be offered now."""
        wake = entry.item
        if reading.pulse.state is State.WALLED and (left := limits.time_left(reading)) > 0:
            self._soon(left)
            return False
        if isinstance(wake.when, Work):
            return self._offer_work(entry, wake.when, reading)
        if isinstance(wake.when, Compact):
            if not (met := compaction.advance(entry, wake.when, reading.session)):
                self._soon(0.25)
                return True
        elif met := self._met(wake):
            met = f"You were to be woken, and {met}."
        return bool(met) and self._wake(entry, reading, f"{met}\n{wake.text}")

    def _offer_unstuck(self, entry: Entry[Wake], reading: Reading) -> bool:
        """The one wake that goes to a walled session, and only for the wall that it names."""
        when, error = entry.item.when, reading.tail and reading.tail.error
        assert isinstance(when, Unstuck)
        if not error or error.at != when.error_at:
            entry.finish()
            self._soon(0)
        elif time.time() < when.not_before:
            self._soon(when.not_before - time.time())
        elif reading.pulse.state.in_turn:
            self._soon(1)
        else:
            keyboard.close_limit_dialog(reading.session)
            self._wake(entry, reading, entry.item.text)
        return True

    def _met(self, wake: Wake) -> str | None:
        status = self._conditions.check(wake, time.time(), self.pid)
        self.again_at = min(self.again_at, status.again_at)
        self._folders |= {status.folder} if status.folder else set()
        return status.met

    def _offer_letter(self, entry: Entry[Letter], reading: Reading) -> bool:
        letter, now = entry.item, time.time()
        if (
            letter.if_warm
            and not letter.attempt
            and not (found := warmth.of(reading, now)).allows_contact
        ):
            why = "it is at a usage limit" if found.walled else found.reason
            return self._drop(entry, reading.session.label, why)
        # Every message would meet the same limit, and none would get its own turn.
        if reading.pulse.state is State.WALLED and now < (ends := limits.expected_end(reading)):
            self._soon(ends - now)
            return False
        speak.deliver(reading.session, letter.text, letter.sender, entry, wake=letter.wake)
        return self._delivered(entry)

    def _offer_work(self, entry: Entry[Wake], when: Work, reading: Reading) -> bool:
        session, now = reading.session, time.time()
        if when.queue:
            self._folders.add(nearest_folder(f"{when.queue}/"))
        if session.lineage and session.lineage.task:
            self._folders.add(nearest_folder(tasks.path(session.lineage.task)))
        found = work.of(session.lineage, when.queue)
        if not found:
            if when.told != Ladder():  # so that the same work, should it come back, is news
                when.told = Ladder()
                entry.keep()
            return False
        before_its_goal = (
            found.task and found.task.goal and reading.tail and not reading.tail.heard_at
        )
        if before_its_goal or reading.pulse.state is State.DONE:
            return False
        if blocked := work.all_for_busy_sessions(found.queued, session.sid):
            self._soon(clock.backoff(now - when.told.since))
            if not when.told.blocked:
                when.told = msgspec.structs.replace(when.told, blocked=True)
                entry.keep()
        if found.fingerprint == when.told.work and now - when.told.since >= ladder.RETIRE_AFTER:
            return self._retire(entry, session)
        if not (telling := ladder.climb(when.told, found.fingerprint, blocked, now)):
            self.again_at = min(self.again_at, ladder.next_step_at(when.told))
            return False
        when.telling = telling
        return self._wake(
            entry, reading, f"{ladder.words_for(telling, str(found))}\n{entry.item.text}"
        )

    def _wake(self, entry: Entry[Wake], reading: Reading, text: str) -> bool:
        session = reading.session
        if asked := transcript.open_question(transcript.find(session.sid or "", session.cwd)):
            text += f"\nNobody has answered your question, and this is no answer to it: {asked}"
        speak.deliver(session, text, entry.item.sender, entry, wake=True)
        return self._delivered(entry)

    def _delivered(self, entry: Entry[Any]) -> bool:
        item = entry.item
        if isinstance(item, Wake) and isinstance(item.when, Work):
            item.when.told = item.when.telling
            entry.save(None)
        else:
            entry.finish()
        log("nudge", f"DELIVERED {item.FOLDER}/{item.key} to {item.sid}")
        self._soon(0)
        return True

    def _retire(self, entry: Entry[Wake], session: Session) -> bool:
        text = f"{session.label} has left the same work open for 24h, so its wake has retired"
        self._notify(f"{text}; see fleet attach {session.sid}")
        STOOD_DOWN.add(self.thread)
        entry.finish()
        return False

    def _drop(self, entry: Entry[Letter], whom: str, why: str) -> bool:
        text = f"{whom} was not contacted, to save quota: {why}"
        self._notify(f"{text}; see fleet attach {entry.item.sid}", entry.item.text)
        entry.finish()
        self._soon(0)
        return True

    def _serve_absent(self, letter: Entry[Letter] | None, armed: list[Entry[Wake]]) -> None:
        """One that expired is brought back, and one that died if its supervisor asks."""
        record = records.departure(self.thread)
        if revival := self._open(post.letter_path(self.thread, post.REVIVE), Letter):
            self._attempt("its post", partial(self._revive, revival, record), revival.item.sid)
        elif letter and letter.item.if_warm:
            self._drop(letter, letter.item.sid, "it is not running")
        elif record and record.ending and record.ending.reason is Departure.EXPIRED:
            simple = (
                e.item for e in armed if not isinstance(e.item.when, Work | Compact | Unstuck)
            )
            if letter or any(map(self._met, simple)):
                self._attempt("its post", partial(self._resume, record), record.task or record.sid)
        elif letter:
            sid = record.sid if record else letter.item.sid
            text = f"Mail for {sid} is kept, but it is not running; run session-resume {sid}"
            self._troubles.append(Finding("mail", alerts.line(text)))
        elif record and record.ending and not record.ending.reason.unexplained:
            if any(self._met(e.item) for e in armed if isinstance(e.item.when, File | Pid | Time)):
                text = f"A wake for {record.sid} is due, but it is not running"
                line = alerts.line(f"{text}; run session-resume or nudge --stop --sid on it")
                self._troubles.append(Finding("a wake", line))
        elif not record:  # it can never be resumed
            for entry in armed:
                entry.finish()

    def _revive(self, revival: Entry[Letter], record: SessionRecord | None) -> bool:
        """The letter waits out a full fleet, and goes with a resume that has really failed."""
        try:
            if record and record.ending and record.ending.reason.unexplained:
                return self._resume(record)
        except (DiedStarting, resume.Impossible) as failure:
            log("nudge", f"{revival.item.sid} could not be revived: {failure}")
        revival.finish()
        self._soon(0)
        return True

    def _resume(self, record: SessionRecord) -> bool:
        plan = resume.plan(record.sid)
        admit.enforce(admit.look(), over_cap=False)  # without a log line for every try
        log("nudge", f"resuming {record.sid} for its post")
        resume.resume(
            msgspec.structs.replace(
                plan, unattended=True, socket=record.tmux_socket, place=record.place
            )
        )
        self._soon(0)
        return True

    def _session(self) -> Session | None:
        def is_it(session: Session | None) -> bool:
            return bool(session and session.lineage and session.lineage.thread == self.thread)

        if self.pid and is_it(known := roster.of_process(self.pid)):
            return known
        fleet = _fleet()
        found = next(filter(is_it, fleet.sessions), None)
        self.pid = found.process.pid if found else None
        if not found and (self.thread in fleet.conversations or fleet.record_problems):
            raise CouldNotLook(
                fleet.record_problems[0]
                if fleet.record_problems
                else f"its session has {roster.UNFOLLOWED}"
            )
        return found

    def _open(self, path: str, kind: type[I]) -> Entry[I] | None:
        """A file that cannot be read is reported and kept, and the next one has its turn."""
        try:
            return Entry(item) if (item := store.load(path, kind)) else None
        except CouldNotLook as error:
            self._troubles.append(Finding(path, alerts.line(f"Kept but not delivered: {error}")))
            return None

    def _attempt(self, what: str, action: Callable[[], bool], whom: str = "") -> bool:
        try:
            return action()
        except post.Withdrawn:
            self._soon(0)
            return True
        except Failure as failure:
            self._log_once(str(failure), f"{what} for {whom or self.thread}: {failure.headline}")
            self._failing_since = self._failing_since or time.time()
            self._soon(clock.backoff(time.time() - self._failing_since))
            lasting = isinstance(failure, speak.Unreachable | resume.Impossible)
            text = f"The watcher cannot deliver {what} to {whom or 'a session'}; see nudge --list"
            line = alerts.line(text, str(failure))
            self._troubles.append(Finding(what, line, after=0 if lasting else TELL_AFTER))
            return False

    def _notify(self, text: str, quote: str = "") -> None:
        log("nudge", text)
        alerts.notify(alerts.line(text, quote))
        alerts.send()

    def _soon(self, seconds: float) -> None:
        self.again_at = min(self.again_at, time.time() + seconds)

    def _log_once(self, kind: str, text: str) -> None:
        if kind != self._logged:
            self._logged = kind
            log("nudge", text)


def _precedence(entry: Entry[Any]) -> tuple[bool, bool, float]:
    """A compact is first, since all else adds to the context, and open work is last."""
    return entry.item.key != post.COMPACT, entry.item.key == post.STANDING, entry.item.at
