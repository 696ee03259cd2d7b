"""What `fleet-stability` looks for. Each check returns all that it finds now, or raises."""

from __future__ import annotations

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial

from fleettools.core import process, programs, settings, words
from fleettools.core.alerts import line
from fleettools.core.incidents import Finding
from fleettools.core.settings import Alerts
from fleettools.core.verdict import CouldNotLook
from fleettools.observe import lost, panes, pulse, roster, sampler, transcript, work
from fleettools.observe.lines import User
from fleettools.observe.pulse import Reading, State
from fleettools.observe.roster import Session
from fleettools.records import host, schedule
from fleettools.records import session as records
from fleettools.records.host import Level
from fleettools.records.session import Departure

HOUR = 3600
BLIND_AFTER = 600
SEARCH_TIMEOUT = 40


class Checks:
    """One look at the fleet. A reading that several checks need is taken once."""

    NAMES = "memory sampler jobs settings burst same_prompt stuck lost died forbidden".split()

    def __init__(self, wanted: Alerts, now: float) -> None:
        self.wanted, self.now = wanted, now
        self.blind: dict[str, str] = {}
        """Why a check could not look, or could not see all."""

    @cached_property
    def fleet(self) -> roster.Roster:
        return roster.read()

    @cached_property
    def readings(self) -> list[Reading]:
        return list(map(pulse.Reader().read, self.fleet.sessions))

    def memory(self) -> Iterator[Finding]:
        """One incident from the first pressure until all is well, however it goes up and down."""
        latest = host.snapshot()
        if not latest or self.now - latest.at > host.STALE_AFTER:
            yield Finding("memory", None)  # old news neither raises an alarm nor ends one
        elif latest.state is not Level.OK:
            danger = latest.state is Level.DANGER
            how = "is in DANGER, and starts are refused" if danger else "is under PRESSURE"
            soon = f", DANGER in {latest.hours_to_danger:g}h" if latest.hours_to_danger else ""
            text = f"Memory {how}: {', '.join(latest.reasons)}{soon}; see session-cap expire -n"
            after = 0 if danger else self.wanted.pressure_after.seconds
            yield Finding("memory", line(text), level=2 if danger else 1, after=after)

    def sampler(self) -> Iterator[Finding]:
        if silence := sampler.silence(host.snapshot(), self.now):
            yield Finding("sampler", line(f"Memory is not being watched: {silence}; run fleet up"))

    def jobs(self) -> Iterator[Finding]:
        loaded = schedule.loaded()
        for job in loaded.jobs if loaded else ():
            if job != "fleet-stability" and (run := schedule.latest_run(job)) and run.problem:
                text = f"The scheduled job {job} fails; run fleet job {job}"
                yield Finding(job, line(text, run.problem), after=BLIND_AFTER)

    def settings(self) -> Iterator[Finding]:
        """A mistake in them leaves the cap unchecked."""
        for name, table in settings.TABLES.items():
            try:
                settings.load(table)
            except CouldNotLook as error:
                text = "fleet.toml has a mistake, so tools are not working; run fleet config"
                yield Finding("settings", line(text, f"{name}: {error}"))

    def burst(self) -> Iterator[Finding]:
        recent = (s.sessions for s in host.history() if self.now - s.at <= HOUR)
        live = sum(not session.is_helper for session in self.fleet.sessions)
        fewest = min((count for count in recent if count is not None), default=live)
        # Conversations that were resumed or restored are no surprise.
        if live - fewest >= self.wanted.burst and len(self._new) >= self.wanted.burst:
            text = f"A burst: the fleet grew from {fewest} to {live} sessions within an hour"
            yield Finding("burst", line(f"{text}; see fleet status"))

    def same_prompt(self) -> Iterator[Finding]:
        counts: dict[str, int] = defaultdict(int)
        for prompt in filter(None, self._new):
            counts[re.sub(r"^\[Task .*\]\n", "", prompt.message.text).strip()] += 1
        for text, count in counts.items():
            if count >= self.wanted.same_prompt:
                said = f"{count} new sessions have the same first prompt; see fleet status"
                yield Finding(hashlib.sha256(text.encode()).hexdigest()[:16], line(said, text))

    @cached_property
    def _new(self) -> list[User | None]:
        """The first prompt of each conversation that began within the hour."""
        finder = transcript.Finder()
        young = [s for s in self.fleet.sessions if self.now - s.process.started_at <= HOUR]
        paths = [finder.find(s.sid, s.cwd) for s in young if s.sid and not s.is_helper]
        prompts = map(transcript.first_prompt, paths)
        return [prompt for prompt in prompts if not prompt or self.now - prompt.at <= HOUR]

    def stuck(self) -> Iterator[Finding]:
        finder = panes.Finder()
        if self.fleet.problems:
            self.blind["stuck"] = self.fleet.problems[0]
        for reading in self.readings:
            session, found = reading.session, reading.pulse
            key, lasted = session.sid or str(session.process.pid), self.now - (found.since or 0)
            if found.state is State.UNKNOWN:
                self.blind["stuck"] = found.evidence
                yield Finding(key, None)
            elif _is_stuck(reading) and lasted >= self.wanted.waiting_after.seconds:
                state = found.state if found.state.needs_a_person else "idle after an API error"
                text = (
                    f"{session.label} has been {state} for {words.duration(lasted)};"
                    f" see fleet attach {session.sid}"
                )
                told = line(text, f"{session.name}: {found.evidence}")
                yield Finding(key, None if _watched(session, finder) else told, again=12 * HOUR)

    def lost(self) -> Iterator[Finding]:
        if gone := lost.conversations(self.fleet)[0]:
            text = f"A reboot or the death of tmux cut off {words.count(len(gone), 'conversation')}"
            yield Finding("lost", line(f"{text}; run fleet restore"))

    def died(self) -> Iterator[Finding]:
        """As when Linux kills one for its memory. What went with tmux or the machine is `lost`."""
        live = self.fleet.conversations
        departed, problems = records.ended(since=min(self.now - 24 * HOUR, process.booted_at()))
        if problems:
            self.blind["died"] = problems[0]
        for record in departed:
            halfway = record.ending and record.ending.reason in (
                Departure.MOVED,
                Departure.RESTARTED,
            )
            if (
                halfway
                and record.thread not in live
                and self.now - records.ended_at(record) < 24 * HOUR
            ):
                text = f"{record.task or record.sid} left for a restart, and has not come back"
                yield Finding(
                    record.thread, line(f"{text}; run session-resume {record.sid}"), after=60
                )
            killed = record.ending and record.ending.reason is Departure.DIED
            if killed and record.thread not in live and not records.host_has_gone(record):
                with suppress(CouldNotLook):  # its task has been cleared away
                    if (task := work.of(record, None).task) and not task.has_criterion:
                        text = f"The session of {task.slug} died with its task still active"
                        remedy = (
                            f"run session-resume {task.slug}, or fleet task abandon {task.slug}"
                        )
                        yield Finding(record.thread, line(f"{text}; {remedy}"))

    def forbidden(self) -> Iterator[Finding]:
        if not (texts := [text for text in self.wanted.forbidden_text if text.strip()]):
            return
        folders = [os.path.expanduser(folder) for folder in self.wanted.forbidden_in]
        if not folders or not all(map(os.path.isabs, folders)):
            raise CouldNotLook("alerts.forbidden_in must list the folders to search, from / or ~")
        if any("\n" in text for text in texts):
            raise CouldNotLook("each of alerts.forbidden_text must be one line")
        # The texts may be secrets, so they are on no command line and in no alert.
        grep = ["grep", "-rIlF", "--null", "-D", "skip", "--exclude-dir=.git", "-f", "/dev/stdin"]
        grep += [f"{folder}/" for folder in map(os.path.normpath, folders)]
        search = partial(
            programs.run, *grep, stdin="\n".join(texts).encode(), timeout=SEARCH_TIMEOUT
        )
        try:
            listing = search(fine=(0, 1))
        except programs.Failed as error:  # what cannot be read must not hide what can
            self.blind["forbidden"], listing = str(error), search(fine=(0, 1, 2))
        for path in filter(None, listing.split("\0")):
            if os.path.realpath(path) != os.path.realpath(settings.path()):
                yield Finding(path, line(f"Forbidden text is in {os.path.normpath(path)}"))


def _is_stuck(reading: Reading) -> bool:
    error, entry = reading.tail and reading.tail.error, reading.session.entry
    failed = error and entry and error.at >= entry.started_at / 1000
    return reading.pulse.state.needs_a_person or (
        reading.pulse.state is State.IDLE and bool(failed)
    )


def _watched(session: Session, finder: panes.Finder) -> bool:
    """Whether it is on somebody's screen. When tmux cannot say, it is better to tell."""
    try:
        pane = finder.find(session)
    except CouldNotLook:
        return False
    if pane:
        return pane.clients > 0 and pane.current
    return session.kind == "interactive" and bool(session.process.terminal)
