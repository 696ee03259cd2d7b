"""Our record of an agent's process: its successive UUIDs, its directory and its flags.

`live/<pid>.json` describes a process, and moves to `ended/<uuid>.json` when its conversation
leaves. Whatever is bound to a session holds its `thread`, which lasts through `/clear` and through
an exit and resume, but not through `/resume` of another conversation.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from enum import StrEnum

import msgspec

from fleettools.core import clock, files, paths, store
from fleettools.core.process import Identity, booted_at
from fleettools.core.verdict import CouldNotLook
from fleettools.records.markers import UNEXPLAINED

KEEP_ENDED = 180 * 86400
SHUTDOWN = 30.0
"""Seconds for which tmux and the machine may outlive the sessions that end with them."""


class Departure(StrEnum):
    EXITED = "exited"
    SESSION_EXIT = "left through session-exit"
    EXPIRED = "expired"
    MOVED = "restarted on another account"
    RESTARTED = "restarted on a new Claude Code"
    FINISHED = "its task was finished"
    HANDED_OVER = "its task was handed to a fresh session"
    CLOSED = "its tmux pane was closed"
    SWITCHED = "switched to another conversation"
    SIGNALLED = "lost its terminal or was told to stop"
    DIED = "died without notice"
    REBOOTED = "the machine restarted"

    @property
    def unexplained(self) -> bool:
        return self in (Departure.SIGNALLED, Departure.DIED, Departure.REBOOTED)


class Ending(msgspec.Struct):
    reason: Departure
    at: float


class LastStop(msgspec.Struct):
    """What the Stop hook last heard. No file of Claude Code's holds these."""

    sid: str
    permission_mode: str | None
    context_window: int | None
    background: list[str]
    crons: list[str]


class Place(msgspec.Struct, frozen=True):
    """Where in tmux a session was last seen."""

    server: Identity
    session: str
    window: str
    index: int


class SessionRecord(store.Record):
    process: Identity
    thread: str
    sids: list[str]
    cwd: str
    flags: list[str]
    agent: str = "claude"
    name: str = ""
    task: str | None = None
    tmux_socket: str | None = None
    place: Place | None = None
    scratch: str | None = None
    """The scratch folder that Claude Code gave its present conversation."""
    launched: bool = False
    """Started by these tools rather than by hand."""
    registered: bool = False
    """Has been seen in Claude Code's roster."""
    seen_at: float = 0
    last_stop: LastStop | None = None
    leaving: Ending | None = None
    """Why it has just been asked to leave, which the hook that files it cannot know."""
    ending: Ending | None = None

    @property
    def sid(self) -> str:
        return self.sids[-1]

    @property
    def context_window(self) -> int | None:
        return self.last_stop.context_window if self.last_stop else None


def begin(process: Identity, sid: str, cwd: str, flags: list[str]) -> SessionRecord:
    """A record for a conversation that starts or comes back in `process`. Call from `update`."""
    _file_the_dead()  # one of them may be this conversation
    record = SessionRecord(process, os.urandom(8).hex(), [sid], cwd, flags)
    if earlier := ended_as(sid):
        record.thread, record.sids = earlier.thread, earlier.sids
        record.name, record.task = earlier.name, earlier.task
        if earlier.last_stop:  # its crons come back with it, and its background work does not
            record.last_stop = msgspec.structs.replace(earlier.last_stop, background=[])
    return record


def live_folder() -> str:
    return paths.jobs("sessions", "live")


def live() -> tuple[list[SessionRecord], list[str]]:
    """Records not yet filed as ended, and any problems. Their processes may have died since."""
    return store.load_all(live_folder(), SessionRecord)


def of_pid(pid: int) -> SessionRecord | None:
    """The record that was last written for this pid, whichever process that was."""
    return store.load(_live_path(pid), SessionRecord)


def of_process(process: Identity) -> SessionRecord | None:
    record = of_pid(process.pid)
    return record if record and record.process == process else None


def ended_as(sid: str) -> SessionRecord | None:
    return store.load(_ended_path(sid), SessionRecord)


def ended(since: float = 0) -> tuple[list[SessionRecord], list[str]]:
    """Each conversation's latest departure, newest first, and any problems.

    Those from before `since` may be left out, which saves reading months of them.
    """
    current, unreadable = live()
    filed, problems = store.load_all(paths.jobs("sessions", "ended"), SessionRecord, since=since)
    newest_first = sorted(filed + _dead(current), key=ended_at, reverse=True)
    by_thread: dict[str, SessionRecord] = {}
    for record in newest_first:
        by_thread.setdefault(record.thread, record)
    return list(by_thread.values()), unreadable + problems


def departures(threads: set[str]) -> tuple[dict[str, SessionRecord], list[str]]:
    """The latest of each of these conversations, and whatever may hide one that is missing."""
    found, problems = (
        _dead(r for r in live()[0] if r.thread in threads) if threads else [],
        list[str](),
    )
    for thread in threads:
        with suppress(CouldNotLook):  # the search names it
            found += filter(None, [store.load(_signpost(thread), SessionRecord)])
    if not threads <= {record.thread for record in found}:
        found, problems = ended()
    latest = {r.thread: r for r in sorted(found, key=ended_at) if r.thread in threads}
    return latest, [] if threads <= latest.keys() else problems


def departure(thread: str) -> SessionRecord | None:
    found, problems = departures({thread})
    if problems:
        raise CouldNotLook(problems[0])
    return found.get(thread)


def lost() -> tuple[list[SessionRecord], list[str]]:
    """Conversations that ended with their tmux server or the machine, and any problems."""
    current, problems = live()
    found = _dead(current)
    for sid in UNEXPLAINED.all():
        try:
            found += filter(None, [store.load(_ended_path(sid), SessionRecord)])
        except CouldNotLook as error:
            problems.append(str(error))
    newest = {record.thread: record for record in sorted(found, key=ended_at)}
    return list(filter(host_has_gone, newest.values())), problems


def host_has_gone(record: SessionRecord) -> bool:
    return not record.place.server.alive() if record.place else record.seen_at < booted_at()


def tidy() -> None:
    """File the dead, and note which of them their tmux server or the machine has outlived."""
    with _lock():
        _file_the_dead()
        for sid in UNEXPLAINED.all():
            with suppress(CouldNotLook):  # `lost` reports it
                record = store.load(_ended_path(sid), SessionRecord)
                settled = record and time.time() - ended_at(record) > SHUTDOWN
                if not record or (settled and not host_has_gone(record)):
                    UNEXPLAINED.remove(sid)
    for folder in ("ended", "threads"):
        files.prune(paths.jobs("sessions", folder), KEEP_ENDED)


def give_up_on(lost_ones: list[SessionRecord]) -> None:
    """They no longer count as lost. They can still be resumed."""
    tidy()
    for record in lost_ones:
        UNEXPLAINED.remove(record.sid)


def ended_at(record: SessionRecord) -> float:
    return record.ending.at if record.ending else record.seen_at


def update(
    process: Identity, change: Callable[[SessionRecord | None], SessionRecord]
) -> SessionRecord:
    """Replace a process's record. A conversation that the change displaces is filed as ended."""
    with _lock():
        if (before := of_pid(process.pid)) and before.process != process:
            _file_the_dead()  # its pid has been used again
            before = None
        after = change(before)
        if before and before is not after:
            _file(before, Ending(Departure.SWITCHED, time.time()))
        after.seen_at = time.time()
        store.save(_live_path(process.pid), after)
        if after.registered:  # until then a resume can still fail
            UNEXPLAINED.remove(after.sid)
        return after


def amend(process: Identity, **fields: object) -> None:
    """Change only these fields, so that a hook that ran since the reading is not undone."""
    with _lock():
        if record := of_process(process):
            store.save(_live_path(process.pid), msgspec.structs.replace(record, **fields))
            if fields.get("registered"):
                UNEXPLAINED.remove(record.sid)


def end(record: SessionRecord, reason: Departure) -> None:
    if record.leaving and clock.within(SHUTDOWN, record.leaving.at):
        reason = record.leaving.reason
    with _lock():
        _file(record, Ending(reason, time.time()))


def forget(record: SessionRecord, *, resumed: bool = False) -> None:
    """Leave no trace of a process that was a throwaway, or that died while starting."""
    with _lock():
        _drop_live(record)
        filed = store.load(_ended_path(record.sid), SessionRecord)
        if filed and filed.process == record.process and not resumed:
            files.remove(_ended_path(record.sid))


def _dead(records: Iterable[SessionRecord]) -> list[SessionRecord]:
    return [_as_lost(record) for record in records if not record.process.alive()]


def _as_lost(record: SessionRecord) -> SessionRecord:
    reason = Departure.REBOOTED if record.seen_at < booted_at() else Departure.DIED
    return msgspec.structs.replace(record, ending=Ending(reason, record.seen_at))


def _file_the_dead() -> None:
    for record in _dead(live()[0]):
        assert record.ending
        _file(record, record.ending)


def _file(record: SessionRecord, ending: Ending) -> None:
    store.save(_ended_path(record.sid), msgspec.structs.replace(record, ending=ending))
    files.link(_signpost(record.thread), f"../ended/{record.sid}.json")
    (UNEXPLAINED.add if ending.reason.unexplained else UNEXPLAINED.remove)(record.sid)
    _drop_live(record)


def _drop_live(record: SessionRecord) -> None:
    if of_process(record.process):
        files.remove(_live_path(record.process.pid))
        files.remove(f"{live_folder()}/{record.process.pid}.{record.agent}")  # its own entry


def _lock() -> AbstractContextManager[None]:
    return files.locked(paths.jobs("sessions", "lock"))


def _live_path(pid: int) -> str:
    return paths.jobs("sessions", "live", f"{pid}.json")


def _ended_path(sid: str) -> str:
    return paths.jobs("sessions", "ended", f"{sid}.json")


def _signpost(thread: str) -> str:
    """A link to the thread's latest departure. It only saves a search, and may be missing."""
    return paths.jobs("sessions", "threads", thread)
