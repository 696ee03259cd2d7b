"""`session-cap expire`: sessions that nobody has used for a long time are asked to leave."""

from __future__ import annotations

import time
from enum import StrEnum

import click
import msgspec

from fleettools.act import leave
from fleettools.core import alerts, files, freeze, paths, process, settings, store, words
from fleettools.core.command import command, dry_run
from fleettools.core.incidents import Finding
from fleettools.core.log import log, logged
from fleettools.core.verdict import Answer, CouldNotLook, Failure, Refused, Verdict
from fleettools.observe import caller, pulse, roster, transcript
from fleettools.observe.pulse import Reading, State
from fleettools.observe.roster import Session
from fleettools.records import archive
from fleettools.records.session import Departure
from fleettools.records.task import TaskState
from fleettools.session_cap import holds

MOST_A_RUN = 3


class Fate(StrEnum):
    DUE = "would expire"
    EXPIRED = "expired"
    SPARED = "spared"
    UNKNOWN = "unknown"
    BY_HAND = "started by hand"
    BRAKED = "needs --confirm"
    LATER = "next run"


class Case(msgspec.Struct):
    session: Session
    fate: Fate
    reasons: list[str]
    memory: int = 0
    last_turn: float | None = None
    said_done: bool = False

    @property
    def stamp(self) -> str:
        """Changes as soon as the session is used, and so ends a confirmation."""
        return f"{self.session.sid} {self.session.process.start} {self.last_turn}"

    def line(self) -> str:
        who = f"{self.session.name} {self.session.sid} ({words.size(self.memory)})"
        why = f": {'; '.join(self.reasons)}" if self.reasons else ""
        return words.one_line(f"{self.fate}: {who}{why}")


class Confirmed(store.Record):
    stamps: list[str] = []


@command(example="session-cap expire -n")
@click.option("--confirm", is_flag=True, help="Agree that this many may go, three a run.")
@dry_run
def expire(confirm: bool, dry_run: bool) -> Answer:
    """Ask long-idle sessions to leave. They can be resumed for 180 days.

    With -n it says what spares each session. It exits 1 when so many qualify that a person must
    confirm, and while the fleet is frozen.
    """
    if dry_run:
        answer = _answer(_select(settings.load(settings.SessionCap), confirm, keep=False), True)
        answer.notes += freeze.notes()
        return answer
    if confirm:
        caller.insist_on_no_session("--confirm")
    with logged("session-cap", "EXPIRE"), files.locked(paths.jobs("session-cap", "expire.lock")):
        freeze.check()
        wanted = settings.load(settings.SessionCap)
        cases = _select(wanted, confirm, keep=True)
        _carry_out(cases, wanted.expire_after.seconds)
        archive.prune()
    answer = _answer(cases, False)
    log("session-cap", f"EXPIRE {answer.text.splitlines()[0]}")
    answer.notes += _tell(cases)
    return answer


def _select(wanted: settings.SessionCap, confirm: bool, *, keep: bool) -> list[Case]:
    """With `keep`, a confirmation is recorded for the runs that follow."""
    sessions = [session for session in roster.read().sessions if not session.is_helper]
    families = process.families(session.process for session in sessions)
    reader, gatherer = pulse.Reader(), holds.Gatherer()
    cases = [_examine(reader.read(s), wanted.expire_after.seconds, gatherer) for s in sessions]
    for case in cases:
        case.memory = sum(member.memory for member in families[case.session.process.pid])
        ours = case.session.record and case.session.record.launched
        if case.fate is Fate.DUE:
            try:
                leave.check(case.session)
                case.fate = Fate.DUE if ours or wanted.expire_all else Fate.BY_HAND
            except Failure as failure:
                _stays(case, failure)
    cases.sort(key=lambda case: case.last_turn or case.session.process.started_at)
    path = paths.jobs("session-cap", "confirmed.json")
    if confirm:
        confirmed = Confirmed([case.stamp for case in cases if case.fate is Fate.DUE])
        if keep:
            store.save(path, confirmed)
    else:
        confirmed = store.load(path, Confirmed) or Confirmed()
    ration(cases, confirmed.stamps)
    return cases


def _examine(reading: Reading, window: float, gatherer: holds.Gatherer) -> Case:
    try:
        facts = gatherer.facts(reading)
    except CouldNotLook as error:
        return Case(reading.session, Fate.UNKNOWN, [str(error)])
    now = time.time()
    if reasons := holds.holds(facts, now, window):
        active = facts.task is not None and facts.task.state is TaskState.ACTIVE
        done = active and facts.state is State.DONE
        return Case(reading.session, Fate.SPARED, reasons, 0, facts.last_turn, said_done=done)
    idle = f"idle for {words.duration(now - (facts.last_turn or facts.started_at))}"
    lapsed = [f"ignored: {hold}" for hold in holds.ignored(facts, now)]
    return Case(reading.session, Fate.DUE, [idle, *lapsed], last_turn=facts.last_turn)


def ration(cases: list[Case], confirmed: list[str]) -> None:
    """Many sessions that qualify at once more likely mean a wrong clock than an idle fleet."""
    unconfirmed = [c for c in cases if c.fate is Fate.DUE and c.stamp not in confirmed]
    if len(unconfirmed) > max(1, len(cases) / 4):
        for case in unconfirmed:
            case.fate = Fate.BRAKED
    for case in [case for case in cases if case.fate is Fate.DUE][MOST_A_RUN:]:
        case.fate = Fate.LATER


def _carry_out(cases: list[Case], window: float) -> None:
    def last_look(reading: Reading) -> None:
        freeze.check()
        fresh = _examine(reading, window, holds.Gatherer())
        if fresh.fate is not Fate.DUE:
            raise Refused(f"since it was selected, {'; '.join(fresh.reasons)}")
        _archive(reading.session)

    for case in (case for case in cases if case.fate is Fate.DUE):
        try:
            leave.leave(case.session, Departure.EXPIRED, last_look)
            case.fate = Fate.EXPIRED
        except Failure as failure:
            _stays(case, failure)
        log("session-cap", f"EXPIRE {case.line()}")
        if case.fate is Fate.EXPIRED:
            _archive(case.session)  # with what it wrote on leaving


def _archive(session: Session) -> None:
    """Only Claude Code clears old transcripts away."""
    if (
        session.agent.is_wired
        and session.sid
        and (path := transcript.find(session.sid, session.cwd))
    ):
        archive.keep(path)


def _stays(case: Case, failure: Failure) -> None:
    case.fate = Fate.SPARED if isinstance(failure, Refused) else Fate.UNKNOWN
    case.reasons = [str(failure)]


def _brake(cases: list[Case]) -> str | None:
    if not (braked := sum(case.fate is Fate.BRAKED for case in cases)):
        return None
    return (
        f"{braked} of {len(cases)} sessions qualify for expiry at once, so none of them goes;"
        " check them with session-cap expire -n, then run session-cap expire --confirm"
    )


def _tell(cases: list[Case]) -> list[str]:
    brake = _brake(cases)
    alerts.report({"expire": [Finding("brake", alerts.line(brake))] if brake else []})
    return alerts.send()


def _answer(cases: list[Case], every: bool) -> Answer:
    """With `every`, the sessions that were spared are listed too."""

    def share(*fates: Fate) -> tuple[int, str]:
        chosen = [case for case in cases if case.fate in fates]
        return len(chosen), words.size(sum(case.memory for case in chosen))

    gone, freed = share(Fate.DUE, Fate.EXPIRED)
    summary = f"{gone} of {len(cases)} sessions {Fate.DUE if every else Fate.EXPIRED}, {freed}"
    unknown = [case for case in cases if case.fate is Fate.UNKNOWN]
    verdict = Verdict.COULD_NOT_LOOK if unknown else Verdict.OK
    if brake := _brake(cases):
        verdict, summary = Verdict.REFUSED, brake
    elif unknown:
        summary = f"at {len(unknown)}, which stay; {summary}"
    listed = [c for c in cases if every or c.fate not in (Fate.SPARED, Fate.BY_HAND)]
    lines = [f"{verdict.heading} {summary}", *(f"  {case.line()}" for case in listed)]
    if (by_hand := share(Fate.BY_HAND))[0]:
        lines.append(
            f"{by_hand[0]} started by hand would free {by_hand[1]};"
            " to let such sessions expire: fleet config session_cap.expire_all true"
        )
    if said_done := sum(case.said_done for case in cases):
        lines.append(f"{said_done} said DONE but have an active task; see fleet task done")
    rows = [
        c.session.facts() | {"fate": c.fate, "reasons": c.reasons, "memory_bytes": c.memory}
        for c in cases
    ]
    return Answer("\n".join(lines), verdict=verdict, reason=summary, sessions=rows)
