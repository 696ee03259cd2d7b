"""What the supervisor sees of a task. Nothing here acts."""

from __future__ import annotations

import time
from functools import cached_property

from fleettools.core import clock
from fleettools.core.settings import Supervise
from fleettools.core.verdict import CouldNotLook
from fleettools.observe import artifacts, folders, pulse, roster, transcript
from fleettools.observe.pulse import Reading, State
from fleettools.observe.transcript import Tail
from fleettools.records import archive, attempt, post, result
from fleettools.records import session as records
from fleettools.records.session import Departure, SessionRecord
from fleettools.records.task import Task
from fleettools.records.terms import Phase
from fleettools.tasks.supervisor.rule import Sight
from fleettools.tasks.watches import Watch

_AT_REST = (State.IDLE, State.DONE, State.WALLED)
NOT_ITS_OWN = (".git", "node_modules")


class Look:
    """One look at the fleet, for these tasks."""

    def __init__(self, tasks: list[Task], rules: Supervise) -> None:
        self._rules, self._threads = rules, {task.thread for task in tasks if task.is_open}
        self._reader, self._transcripts = pulse.Reader(), transcript.Finder()
        self._fleet, self._mail = roster.read(), post.index(post.Letter)
        self._live = {s.lineage.thread: s for s in self._fleet.sessions if s.lineage}

    @cached_property
    def _departed(self) -> tuple[dict[str, SessionRecord], list[str]]:
        return records.departures(self._threads - self._live.keys() - {""})

    @cached_property
    def _doubt(self) -> str | None:
        hidden = [s.problem for s in self._fleet.sessions if s.problem and not s.sid]
        return next(iter(hidden + self._fleet.record_problems), None)

    @cached_property
    def _known(self) -> set[str | None]:
        return self._fleet.conversations

    @cached_property
    def _awake_since(self) -> float:
        return clock.awake_since(time.time())

    def reading(self, task: Task) -> Reading | None:
        """None only when its session is known not to be running."""
        if not (session := self._live.get(task.thread)):
            if self._doubt:
                raise CouldNotLook(self._doubt)
            if task.thread in self._known or task.sid in self._known:
                raise CouldNotLook(f"its session has {roster.UNFOLLOWED}")
            return None
        if (found := self._reader.read(session)).pulse.state is State.UNKNOWN:
            raise CouldNotLook(found.pulse.evidence)
        return found

    def record(self, task: Task) -> SessionRecord | None:
        if session := self._live.get(task.thread):
            return session.lineage
        departed, problems = self._departed
        if task.thread not in departed and problems:
            raise CouldNotLook(problems[0])
        return departed.get(task.thread)

    def is_asking(self, task: Task, *, is_live: bool) -> bool:
        """Whether a letter of the supervisor's waits, and can arrive."""
        keys = (post.REVIVE, post.SUPERVISE) if is_live else (post.REVIVE,)
        return any(
            post.letter_path(task.thread, k) in self._mail.get(task.thread, ()) for k in keys
        )

    def sight(self, task: Task, watch: Watch) -> Sight:
        """It also brings what `watch` knows of the task's files and letters up to date."""
        reading, record = self.reading(task), self.record(task)
        if watch.asking and not self.is_asking(task, is_live=bool(reading)):
            watch.asking, watch.rounds = False, watch.rounds + 1
        seen = Sight(
            state=reading.pulse.state if reading else None, has_checks=not task.awaits_its_parent
        )
        if not record:
            seen.left = f"it has no session; run start-operator {task.slug}"
            return seen
        if not reading:
            self._of_the_absent(task, record, watch, seen)
        elif reading.tail and seen.state in _AT_REST and not reading.pulse.background:
            seen.claimed_at = _claim(task, reading.tail)
        if seen.claimed_at:
            seen.result = result.of(task)
            seen.unpublished = artifacts.not_as_published(task)
            seen.has_mail = task.thread in self._mail or attempt.any_for(record.sid)
        if reading:
            seen.silent_for = self._silence(task, watch, reading)
        return seen

    def _of_the_absent(self, task: Task, record: SessionRecord, watch: Watch, seen: Sight) -> None:
        reason = record.ending.reason if record.ending else Departure.DIED
        if not reason.unexplained and reason is not Departure.HANDED_OVER:
            seen.left = f"its session has gone ({reason}); run session-resume {record.sid}"
        as_of = max(records.ended_at(record), task.updated_at)
        if not (seen.left and watch.no_claim_as_of == as_of):
            path = self._transcripts.find(record.sid, record.cwd) or archive.transcript(record.sid)
            seen.can_resume = path is not None and reason is not Departure.HANDED_OVER
            tail = transcript.tail(path)
            seen.claimed_at = None if tail.mid_turn else _claim(task, tail)
            watch.no_claim_as_of = 0 if seen.claimed_at else as_of

    def _silence(self, task: Task, watch: Watch, reading: Reading) -> float:
        """By its own files, whatever its session says. What was there before is no sign."""
        now, limit = time.time(), self._rules.stall_after.seconds
        if reading.pulse.state in (State.WAITING, State.WALLED):
            watch.fresh_at = now
        began = max(watch.dispatched_at, reading.session.process.started_at, self._awake_since)
        since = min(now, max(began, watch.asked_at, watch.fresh_at))
        # A large tree is slow to walk, so that waits until the answer could matter.
        if now - since >= limit and not clock.within(limit / 6, watch.walked_at):
            times = (
                at for path in own_files(task) for at in folders.change_times(path, NOT_ITS_OWN)
            )
            watch.fresh_at = since = min(now, max(since, max(times, default=0)))
            watch.walked_at = now
        return now - since


def own_files(task: Task) -> list[str]:
    named = [*task.contract.owned, *task.results] if task.contract else []
    return [*named, task.cwd] if task.own_worktree or not named else named


def _claim(task: Task, tail: Tail) -> float | None:
    """What it said before this attempt began is no claim."""
    published = task.contract and task.contract.phase in (Phase.PUBLISHED, Phase.VERIFIED)
    spoke_since = (tail.heard_at or 0) > (task.dispatched_at or 0)
    stands = spoke_since and not tail.asked_since and (published or pulse.released(tail))
    return tail.heard_at if stands else None
