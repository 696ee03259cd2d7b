"""`fleet-deploy` and `fleet restart`: who still runs what they started with."""

from __future__ import annotations

from contextlib import suppress
from enum import StrEnum

import click
import msgspec

from fleettools.act import environment, rounds
from fleettools.act import restart as restarting
from fleettools.core import version, words
from fleettools.core.command import command, dry_run, progress
from fleettools.core.log import log
from fleettools.core.verdict import Answer, CouldNotLook, Verdict, WrongUsage
from fleettools.observe import address, arguments, binding, hosts, roster
from fleettools.observe.roster import Session
from fleettools.records import schedule, watcher
from fleettools.records.session import Departure


class Standing(StrEnum):
    ALIGNED = "ALIGNED"
    BEHIND = "BEHIND"
    UNKNOWN = "UNKNOWN"


class Runner(msgspec.Struct):
    name: str
    sid: str | None
    booted: str | None
    current: str | None
    standing: Standing
    host: str | None = None

    def line(self) -> str:
        versions = (
            f"started with {self.booted or 'an unknown version'}; now {self.current or 'unknown'}"
        )
        where = f" on {self.host}" * bool(self.host)
        return words.one_line(f"{self.standing} {self.name} {self.sid or ''}{where}: {versions}")


def _runner(name: str, sid: str | None, booted: str | None, current: str | None) -> Runner:
    standing = Standing.ALIGNED if booted == current else Standing.BEHIND
    return Runner(name, sid, booted, current, standing if booted and current else Standing.UNKNOWN)


def _has_a_version(session: Session) -> bool:
    return session.kind != "print" and session.agent.is_wired


def _of_session(session: Session, current: str | None) -> Runner:
    return _runner(
        session.name, session.sid, session.entry.version if session.entry else None, current
    )


@command(example="fleet-deploy || fleet restart --outdated")
def fleet_deploy() -> Answer:
    """Compare what each session and long-running job started with against what is installed.

    It asks each of hosts.ssh too. It exits 0 for ALIGNED, 1 for BEHIND, and 2 when
    one is UNKNOWN and none is behind.
    """
    fleet, claude = roster.read(), None
    problems = list(dict.fromkeys(fleet.problems))
    try:
        claude = environment.claude_version()
    except CouldNotLook as error:
        problems.append(str(error))
    found = [_of_session(session, claude) for session in fleet.sessions if _has_a_version(session)]
    for name, daemon in (("the watcher", watcher.DAEMON), ("the scheduler", schedule.DAEMON)):
        try:
            found += (
                [_runner(name, None, daemon.code(), version.of_code())] if daemon.running() else []
            )
        except CouldNotLook as error:
            problems.append(str(error))
            found.append(_runner(name, None, None, version.of_code()))
    others = hosts.ask_all("running", "fleet-deploy")
    for host, rows in others:
        with suppress(msgspec.ValidationError):
            found += [msgspec.convert(row | {"host": host.name}, Runner) for row in rows]
            if not host.problem:
                continue
        found.append(Runner("the host", None, None, None, Standing.UNKNOWN, host.name))
        problems.append(f"{host.name}: {host.problem or 'its fleettools is of another version'}")
    behind, unknown = (
        sum(r.standing is s for r in found) for s in (Standing.BEHIND, Standing.UNKNOWN)
    )
    whole, verdict = Standing.ALIGNED, Verdict.OK
    if behind:
        whole, verdict = Standing.BEHIND, Verdict.REFUSED
    elif unknown or problems:
        whole, verdict = Standing.UNKNOWN, Verdict.COULD_NOT_LOOK
    remedy = "; run fleet restart --outdated for sessions, and fleet up for jobs" * bool(behind)
    summary = f"{whole} {len(found)} running: {behind} behind, {unknown} unknown{remedy}"
    log("fleet-deploy", f"FLEET-DEPLOY {summary}")
    lines = [f"  {each.line()}" for each in found if each.standing is not Standing.ALIGNED]
    lines += [f"  asked: {', '.join(host.name for host, _ in others)}"] * bool(others)
    return Answer(
        "\n".join([summary, *lines]), verdict=verdict, notes=problems, state=whole, running=found
    )


@command(example="fleet restart --outdated")
@arguments.uuid(required=False)
@click.option("--outdated", is_flag=True, help="Every session that runs another Claude Code.")
@dry_run
def restart(target: str | None, outdated: bool, dry_run: bool) -> Answer:
    """Exit and resume idle sessions, one at a time, on the Claude Code that is installed now.

    It exits 1 if any must stay as it is, and stops at the first that does not come back.
    """
    if outdated == (target is not None):
        raise WrongUsage("give either a UUID or --outdated")
    current = environment.claude_version()

    def one(session: Session) -> str:
        restarting.check(session)
        if dry_run:
            return "would be restarted"
        progress(f"Restarting {session.name}")
        restarting.restart(session, Departure.RESTARTED, binding.of_session(session).account)
        return f"is restarted on {current}" if session.agent.is_wired else "is restarted"

    standing: dict[Standing, list[Session]] = {each: [] for each in Standing}
    for session in roster.read().sessions if outdated else ():
        if _has_a_version(session):
            standing[_of_session(session, current).standing].append(session)
    return rounds.one_by_one(
        standing[Standing.BEHIND] if target is None else [address.live(target)],
        one,
        field="restarted",
        outcome=f"{'would be ' * dry_run}restarted",
        problems=[f"at the version of {each.name}" for each in standing[Standing.UNKNOWN]],
    )
