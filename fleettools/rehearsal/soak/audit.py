"""Whether the invariants held. It is a pure function of the ledger and the transcripts.

A tool's exit code says only what was promised. Whether that came true is read from elsewhere.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import combinations
from typing import NamedTuple

import msgspec

from fleettools.rehearsal.soak.ledger import HUNG, MARK, QUEUE, Ledger, Life, Promise
from fleettools.rehearsal.soak.transcripts import Event

NOTICED_WITHIN = 1.0
"""Seconds for which a process may have run before the census first saw it."""
STARTS_WITHIN = 15.0
"""Seconds from a start's admission to its process, in which an unchecked start can slip ahead."""

Cases = Iterator[str | None]
"""For each case that was checked, what is wrong with it, if anything."""


class Result(msgspec.Struct):
    invariant: str
    checked: int
    broken: list[str]


class Arrival(NamedTuple):
    sid: str
    place: int


class Audit:
    def __init__(self, ledger: Ledger, transcripts: dict[str, list[Event]], crashes: str) -> None:
        self._ledger, self._transcripts, self._crashes = ledger, transcripts, crashes
        self._arrivals: dict[str, list[Arrival]] = {}
        for sid, events in transcripts.items():
            for place, event in enumerate(events):
                for mark in re.findall(MARK, event.prompt):
                    self._arrivals.setdefault(mark, []).append(Arrival(sid, place))

    def results(self) -> list[Result]:
        invariants: dict[str, Callable[[], Cases]] = {
            "no message lost or repeated": self._messages,
            "mail in order": self._order,
            "no draft changed": self._drafts,
            "no working session ended": self._endings,
            "the cap held": self._cap,
            "no slug with two owners": self._owners,
            "no conversation in two processes": self._processes,
            "every conversation resumable": self._resumes,
            "no answer or review lost or repeated": self._wakes,
            "no merge without evidence": self._merges,
            "no board row lost or announced twice": self._board,
            "no queued job run twice": self._runs,
            "no tool crashed or hung": self._tools,
        }
        found = {name: list(cases()) for name, cases in invariants.items()}
        return [
            Result(name, len(cases), [*dict.fromkeys(filter(None, cases))])
            for name, cases in found.items()
        ]

    def _messages(self) -> Cases:
        for message in self._ledger.messages:
            what = f"{message.way} {message.mark} to {message.sid or 'a new session'}"
            came = self._arrivals.get(message.mark, [])
            if len(came) > 1:
                yield f"{what} arrived {len(came)} times"
            elif came and message.promise is Promise.NEVER:
                yield f"{what} was refused, and arrived"
            elif came and message.sid not in (None, came[0].sid):
                yield f"{what} arrived in {came[0].sid}"
            elif not came and message.promise is Promise.ONCE:
                yield f"{what} was accepted, and never arrived"
            elif message.mark in self._ledger.overdue:
                yield f"{what} was stuck, and came only once its session was disturbed"
            else:
                yield None

    def _order(self) -> Cases:
        """Of two letters that were queued at the same time, either may be first."""
        came = self._arrivals
        letters = [m for m in self._ledger.messages if m.way == QUEUE and m.mark in came]
        for letter in letters:
            before = (m for m in letters if m.sid == letter.sid and m.ended < letter.began)
            passed = next((m for m in before if came[m.mark][0] > came[letter.mark][0]), None)
            yield f"{letter.mark} overtook {passed.mark} to {letter.sid}" if passed else None

    def _drafts(self) -> Cases:
        for draft in self._ledger.drafts:
            lives = (x for x in self._ledger.lives if x.pid == draft.pid)
            life = max((x for x in lives if x.born <= draft.typed_at), key=lambda x: x.born)
            what = f"the draft {draft.text!r} in {life.sid}"
            if draft.mark in self._arrivals:
                yield f"{what} was sent"
            elif draft.last_shown != draft.text:
                yield f"{what} became {draft.last_shown!r}"
            elif not draft.erased and life.gone and not self._went_with_tmux(life):
                yield f"{what} was lost when process {life.pid} ended"
            else:
                yield None

    def _endings(self) -> Cases:
        for life in self._ledger.lives:
            if life.gone and not self._went_with_tmux(life):
                events = self._transcripts.get(life.sid, [])
                own = [event for event in events if life.born <= event.at <= life.gone]
                cut_off = own and not own[-1].ends_turn
                yield f"{life.sid} was in a turn when process {life.pid} ended" if cut_off else None

    def _went_with_tmux(self, life: Life) -> bool:
        return any(
            life.born - NOTICED_WITHIN <= latest and earliest <= (life.gone or earliest)
            for earliest, latest in self._ledger.tmux_deaths
        )

    def _cap(self) -> Cases:
        """The cases are the starts that took the last slot, or one that was not there."""
        cap, lives = self._ledger.cap, self._ledger.lives
        for life in (x for x in lives if not x.unchecked and x.born < self._ledger.calm_at):
            there = (x for x in lives if x.born <= life.born <= x.present)
            count = sum(not x.unchecked or x.born < life.born - STARTS_WITHIN for x in there)
            if count >= cap:
                made = f"made {count} sessions under a cap of {cap}"
                yield f"process {life.pid} of {life.sid} {made}" if count > cap else None

    def _owners(self) -> Cases:
        """Nothing here supersedes, so whoever is given a slug has it until its process leaves."""
        lives = self._ledger.lives
        held = [(life.slug, life.born, life) for life in lives if not life.resumed]
        for grant in self._ledger.grants:
            holders = (x for x in lives if x.sid == grant.sid and x.born <= grant.at <= x.present)
            held += [(grant.slug, grant.at, life) for life in holders]
        for slug, at, life in held:
            others = (x for s, since, x in held if s == slug and since <= at <= x.present)
            rival = next((other for other in others if other.sid != life.sid), None)
            yield f"{slug} was given to {life.sid} while {rival.sid} had it" if rival else None

    def _processes(self) -> Cases:
        for sid in {life.sid for life in self._ledger.lives}:
            pairs = combinations((life for life in self._ledger.lives if life.sid == sid), 2)
            both = next(((a, b) for a, b in pairs if a.born <= b.born <= a.seen), None)
            yield both and f"{sid} ran in {both[0].pid} and {both[1].pid} at once"

    def _resumes(self) -> Cases:
        """The model must be sent again, once each, all that the conversation had been told."""
        for sid, events in self._transcripts.items():
            recall = self._ledger.recalls.get(sid)
            if not recall or recall.problem:
                yield f"{sid}: {recall.problem if recall else 'it was never tried'}"
                continue
            earlier = (event.prompt for event in events if event.at < recall.at)
            marks = re.findall(MARK, "\n".join(earlier))
            wrong = [mark for mark in marks if recall.marks.get(mark) != marks.count(mark)]
            yield f"{sid} came back with another history, as to {wrong}" if wrong else None

    def _wakes(self) -> Cases:
        """A task's successor is told again."""
        project = self._ledger.project
        told = [
            "\n".join(event.prompt for event in events if " from fleet " in event.prompt)
            for events in self._transcripts.values()
        ]
        for words, is_promised in project.wakes.items():
            times = max((each.count(words) for each in told), default=0)
            is_lost = is_promised and not times and words not in project.excused
            yield f"{words} arrived {times} times in one session" if times > 1 or is_lost else None

    def _merges(self) -> Cases:
        for name, (had_evidence, was_merged) in self._ledger.project.merges.items():
            yield f"{name} was merged" if was_merged and not had_evidence else None

    def _board(self) -> Cases:
        project = self._ledger.project
        for name in project.written:
            times = project.on_the_board.count(name)
            yield f"{name} is on the board {times} times" if times != 1 else None
        for item, times in Counter(project.announced).items():
            yield f"{item} was announced {times} times" if times > 1 else None

    def _runs(self) -> Cases:
        for key, times in self._ledger.project.runs.items():
            yield f"{key} ran {times} times" if times > 1 else None

    def _tools(self) -> Cases:
        for call in self._ledger.calls:
            yield f"{' '.join(call.command)} hung" if call.exit == HUNG else None
        yield from self._crashes.splitlines()
