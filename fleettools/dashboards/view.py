"""What both dashboards show. It comes from the tools' files, and no account is probed."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import msgspec

from fleettools.boards import progress
from fleettools.ccswitch import listing, pace
from fleettools.ccswitch.pool import Pool
from fleettools.core import files, log, ssh, words
from fleettools.core.verdict import CouldNotLook
from fleettools.decisions import listing as block_listing
from fleettools.observe import agents, hosts
from fleettools.observe.hosts import Host
from fleettools.observe.pulse import State
from fleettools.queues import cli as queues
from fleettools.queues import record as queue_record
from fleettools.records import block, host
from fleettools.records.markers import PINNED
from fleettools.session_cap import headroom
from fleettools.sessions import status
from fleettools.systems import catalog
from fleettools.tasks import watches

MOST_EVENTS = 30
MOST_TASKS = 200
SYSTEMS_EVERY = 15
HOSTS_EVERY, HOSTS_STALE_AFTER = 10, 120
BOARDS_STALE_AFTER = 900
EVENTS_OF = ("alerts", "launch", "session-exit", "freeze", "slug-owner", "drive-gate")


class Session(msgspec.Struct):
    """In words, so that both dashboards say the same."""

    sid: str
    name: str
    state: str
    lasted: str
    why: str
    context: str = ""
    memory: str = ""
    account: str = ""
    where: str = ""
    needs_you: bool = False
    pinned: bool = False
    host: str = ""
    """Empty for this machine."""


class View(msgspec.Struct):
    at: float
    banner: list[str] = []
    problems: list[str] = []
    sessions: list[Session] | None = None
    """None when they could not be seen."""
    hosts: list[Host] = []
    """The other machines."""
    ended: list[Session] = []
    memory: str = "No sample yet; run fleet up"
    trend: list[tuple[float, float]] = []
    """The share of memory in use, over the last day."""
    accounts: list[dict[str, Any]] = []
    tasks: list[dict[str, Any]] = []
    """As the supervisor last wrote them down, the open ones first."""
    queues: list[dict[str, Any]] = []
    blocks: list[dict[str, Any]] = []
    """Those that are not over, the oldest first."""
    boards: list[dict[str, Any]] = []
    systems: list[catalog.Row] = []
    events: list[str] = []


class Viewer:
    def __init__(self, *, waits_for_hosts: bool = False) -> None:
        self._hosts = _Hosts(waits=waits_for_hosts)
        self._systems: tuple[list[catalog.Row], list[str]] = ([], [])
        self._systems_at = -float("inf")

    def read(self, *, with_ended: bool = False) -> View:
        """A part that cannot be read is named, and the others are still shown."""
        view = View(time.time())
        for part in (
            _sessions,
            self._hosts.add_to,
            _memory,
            _accounts,
            _work,
            _blocks,
            _boards,
            _events,
            *[_ended] * with_ended,
        ):
            with _noting(view):
                part(view)
        if time.monotonic() - self._systems_at >= SYSTEMS_EVERY:
            self._systems, self._systems_at = catalog.evaluate(), time.monotonic()
        view.systems = self._systems[0]
        view.problems = list(dict.fromkeys(map(words.one_line, view.problems + self._systems[1])))
        return view


@contextmanager
def _noting(view: View) -> Iterator[None]:
    try:
        yield
    except CouldNotLook as error:
        view.problems.append(str(error))


def _sessions(view: View) -> None:
    rows, top, problems = status.look()
    view.banner, pinned = top.lines(), set(PINNED.all())
    view.problems += problems
    view.sessions = [_in_words(row, view.at, is_pinned=row.thread in pinned) for row in rows]


def _in_words(row: status.Row, now: float, *, is_pinned: bool = False) -> Session:
    return Session(
        sid=row.sid or f"pid {row.pid}",
        name=words.one_line(f"{row.host}: {row.name}" if row.host else row.name),
        state=row.state.value,
        lasted=words.duration(now - row.since) if row.since else "?",
        why=words.one_line(row.evidence),
        context=words.context(row.context_tokens, row.context_window),
        memory=words.size(row.memory_bytes),
        account=row.account or (row.agent if row.agent != agents.USUAL else ""),
        where=words.one_line(f"{words.short_path(row.cwd)} {row.branch or ''} {row.changes or ''}"),
        needs_you=row.state.needs_a_person,
        pinned=is_pinned,
        host=row.host or "",
    )


class _Hosts:
    """They are asked in a thread, so that a silent one holds up nothing."""

    def __init__(self, *, waits: bool) -> None:
        self._waits, self._asked_at = waits, -float("inf")
        self._asking: threading.Thread | None = None
        self._latest: tuple[list[Host], list[status.Row]] = ([], [])

    def add_to(self, view: View) -> None:
        if not (names := ssh.hosts()):
            return
        age = time.monotonic() - self._asked_at
        if age >= HOSTS_EVERY and not (self._asking and self._asking.is_alive()):
            if age > HOSTS_STALE_AFTER:  # as when no page has been open
                self._latest = (
                    [Host(name, hosts.UNKNOWN, problem="it is being asked") for name in names],
                    [],
                )
            self._asked_at, self._asking = (
                time.monotonic(),
                threading.Thread(target=self._ask, daemon=True),
            )
            self._asking.start()
            self._asking.join(None if self._waits else 0)
        view.hosts, rows = self._latest
        view.problems += [f"at {host}" for host in view.hosts if host.problem]
        if view.sessions is not None:
            order = [state.value for state in State]
            both = view.sessions + [_in_words(row, view.at) for row in rows]
            view.sessions = sorted(both, key=lambda each: order.index(each.state))

    def _ask(self) -> None:
        with suppress(CouldNotLook):  # of the settings, which `add_to` has read too
            self._latest = status.elsewhere()


def _ended(view: View) -> None:
    departed: Any = status.departures().data["sessions"]
    view.ended = [
        Session(
            each["sid"],
            words.one_line(each["name"]),
            "ended",
            words.duration(view.at - each["ended_at"]),
            each["reason"],
            where=words.one_line(each["reason"]),
        )
        for each in departed
        if each["resume"]
    ]


def _memory(view: View) -> None:
    if latest := host.snapshot():
        age = view.at - latest.at
        stale = f"STALE, from {words.duration(age)} ago: " if age > host.STALE_AFTER else ""
        view.memory = stale + headroom.describe(latest).removeprefix("HOST ")
    # Few free pages are normal on a Mac, where it is the compressor that fills.
    readings = ((sample.at, sample.memory) for sample in host.history())
    view.trend = [
        (at, round((m.total - m.free if m.compressor is None else m.compressor) / m.total, 3))
        for at, m in readings
    ]


def _accounts(view: View) -> None:
    pool = Pool()
    view.problems += pool.problems
    for seat in pool.seats.values():
        week = [
            (each.at, each.used)
            for each in pace.history(seat.name)
            if view.at - each.at < pace.LENGTH
        ]
        view.accounts.append(listing.facts(pool, seat) | {"week": week})


def _work(view: View) -> None:
    latest = watches.latest()
    stale = f"as of {words.duration(view.at - latest.at)} ago: " * (
        view.at - latest.at > host.STALE_AFTER
    )
    view.tasks = [
        {
            "slug": row.slug,
            "standing": row.standing if row.state in ("active", "done") else row.state,
            "phases": [
                f"{phase} {words.duration(view.at - at)}" for phase, at in row.reached.items()
            ],
            "note": stale + words.one_line(row.note),
        }
        for row in sorted(latest.tasks, key=lambda row: row.state == "done")[:MOST_TASKS]
    ]
    view.queues, problems = queues.overview(queue_record.names())
    view.problems += problems


def _blocks(view: View) -> None:
    found, problems = block.load_all()
    view.problems += problems
    view.blocks = [
        {
            "id": each.id,
            "of": words.one_line(each.label),
            "state": each.state,
            "age": words.duration(view.at - each.raised_at),
            "question": words.printable(each.question),
            "options": each.options,
            "recommendation": each.recommendation,
            "reserved": each.reserved,
            "lines": block_listing.lines(each),
        }
        for each in found
        if not each.is_over
    ]


def _boards(view: View) -> None:
    for each in progress.of_every_board():
        at = progress.current_at(each.name)
        age = f"current {words.duration(view.at - at)} ago" if at else "never current"
        is_stale = each.problem or not at or view.at - at > BOARDS_STALE_AFTER
        view.boards.append(
            {
                "name": each.name,
                "done": each.done,
                "total": each.total,
                "progress": f"{each.done} of {each.total}" if each.total else "?",
                "state": "stale" if is_stale else "ok",
                "why": words.one_line(": ".join(filter(None, [age, each.problem]))),
                "waiting_on_you": [*map(words.one_line, each.waiting_on_you)],
            }
        )


def _events(view: View) -> None:
    found = []
    for tool in EVENTS_OF:
        if os.path.exists(path := log.path_of(tool)):
            with files.trying("read", path), open(path, "rb") as file:
                start = file.seek(max(0, os.path.getsize(path) - 8192))
                lines = file.read().decode(errors="replace").splitlines()[bool(start) :]
            found += [f"{line[:19]} {tool}:{line[19:]}" for line in lines]
    view.events = [words.one_line(line[5:]) for line in sorted(found, reverse=True)[:MOST_EVENTS]]
