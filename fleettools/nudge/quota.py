"""`fleet contact-check` and `fleet keep-alive`: not paying twice for the same context."""

from __future__ import annotations

import time

import msgspec

from fleettools.act import speak, wakes
from fleettools.core import alerts, freeze, paths, settings, store, words
from fleettools.core.command import command, dry_run
from fleettools.core.incidents import Finding
from fleettools.core.log import log, logged
from fleettools.core.verdict import Answer, CouldNotLook, Refused, Verdict
from fleettools.nudge import arming
from fleettools.observe import address, arguments, pulse, roster, transcript, warmth, work
from fleettools.observe.pulse import Reading, State
from fleettools.observe.warmth import Cache
from fleettools.records.post import Letter, Work

TOOL = "keep-alive"
TOUCH = "This only keeps your prompt cache warm. Use no tool, and answer with one word."
OWN_ECHO = 300
"""Seconds after a touch in which a turn is taken for its answer, and not for new work."""


@command(example='fleet contact-check fix-login && msg fix-login "Any news?"')
@arguments.uuid()
def contact_check(target: str) -> Answer:
    """Say whether a session's prompt cache is warm (0), cold (1) or unknown (2).

    A session at a usage limit exits 1 as well.
    """
    session = address.live(target)
    found = warmth.of(pulse.read(session), time.time())
    verdict = Verdict.OK if found.allows_contact else Verdict.REFUSED
    if found.cache is Cache.UNKNOWN:
        verdict = Verdict.COULD_NOT_LOOK
    walled = ", but walled" if found.walled else ""
    text = f"{verdict.heading} {found.cache}{walled}: {session.name}: {found.reason}"
    facts = session.facts() | msgspec.structs.asdict(found)
    return Answer(words.one_line(text), verdict=verdict, **facts)


class Touches(store.Record):
    at: dict[str, list[float]] = {}
    """By thread, since its last real turn."""


@command(example="fleet keep-alive -n", name="keep-alive")
@dry_run
def keep_alive(dry_run: bool) -> Answer:
    """Touch idle sessions that have open work, just before their cache lapses.

    It spends quota, so it is off until: fleet config keep_alive.enabled true
    """
    wanted = settings.load(settings.KeepAlive)
    with logged(TOOL, "KEEP-ALIVE"):
        if not dry_run:
            if not wanted.enabled:
                raise Refused(
                    "keep-alive is off; to turn it on: fleet config keep_alive.enabled true"
                )
            freeze.check()
        with store.editing(paths.jobs(TOOL, "touches.json"), Touches, expendable=True) as touches:
            due, cold, problems = _survey(wanted, touches)
            for reading in [] if dry_run else due:
                _touch(reading, touches)
    names = [reading.session.name for reading in due]
    text = f"{'would touch' if dry_run else 'touched'} {len(due)}: {words.some(names)}".rstrip(": ")
    answer = Answer.headed(text, (), problems, touched=[reading.session.sid for reading in due])
    if not dry_run:
        log(TOOL, f"KEEP-ALIVE {answer.text}")
        alerts.report({TOOL: cold})
        answer.notes += alerts.send()
    return answer


def _survey(
    wanted: settings.KeepAlive, touches: Touches
) -> tuple[list[Reading], list[Finding], list[str]]:
    """The sessions to touch, those that a person must hear of instead, and any problems."""
    fleet, reader, now = roster.read(), pulse.Reader(), time.time()
    due, cold, problems = [], [], list(fleet.problems)
    touches.at = {thread: at for thread, at in touches.at.items() if thread in fleet.conversations}
    latest = settings.load(settings.Cache).cold_after.seconds
    for reading in map(reader.read, fleet.sessions):
        session, answered = reading.session, reading.tail and reading.tail.answered_at
        if (
            reading.pulse.state not in (State.IDLE, State.WALLED)
            or not answered
            or not (session.lineage and session.agent.is_wired)
        ):
            continue
        try:
            if now - answered < wanted.after.seconds or not _has_open_work(reading):
                continue
            if not (found := warmth.of(reading, now)).allows_contact:
                how = "at a usage limit" if found.walled else "cold"
                text = f"{session.label} has open work and is {how}, so it is left alone"
                cold.append(
                    Finding(
                        session.lineage.thread,
                        alerts.line(f"{text}; see fleet attach {session.sid}"),
                    )
                )
            elif now - answered < latest and not speak.obstacle(session):
                earlier = _since_real_work(reading, touches.at.get(session.lineage.thread, []))
                if len(earlier) < wanted.times and not (earlier and earlier[-1] > answered):
                    due.append(reading)
        except CouldNotLook as error:
            problems.append(f"at {session.name}: {error}")
    return due, cold, problems


def _has_open_work(reading: Reading) -> bool:
    standing = arming.standing(reading.session)
    queue = standing.when.queue if standing and isinstance(standing.when, Work) else None
    return bool(work.of(reading.session.lineage, queue))


def _since_real_work(reading: Reading, touched: list[float]) -> list[float]:
    session = reading.session
    real, _ = transcript.last_real_turn(transcript.find(session.sid or "", session.cwd))
    return [] if touched and real and real > touched[-1] + OWN_ECHO else touched


def _touch(reading: Reading, touches: Touches) -> None:
    record = reading.session.lineage
    assert record
    touches.at[record.thread] = [
        *_since_real_work(reading, touches.at.get(record.thread, [])),
        time.time(),
    ]
    wakes.leave(
        Letter(
            thread=record.thread, sid=record.sid, text=TOUCH, sender=TOOL, if_warm=True, wake=True
        )
    )
