"""`ccswitch doctor`."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator

import click

from fleettools.ccswitch import choice, sharing, state_file
from fleettools.ccswitch.choice import Standing
from fleettools.ccswitch.pool import Pool
from fleettools.core import words
from fleettools.core.command import command
from fleettools.core.verdict import Answer, Verdict
from fleettools.observe import binding, inbound
from fleettools.observe.binding import Way
from fleettools.records import accounts, schedule


@command(example="ccswitch doctor --pinned-remaining")
@click.option("--pinned-remaining", is_flag=True, help="Count the sessions that cannot move live.")
def doctor(pinned_remaining: bool) -> Answer:
    """Check the accounts and their wiring. It changes and probes nothing."""
    pool = Pool()
    if pinned_remaining:
        return _pinned(pool)
    faults = [*_of_accounts(pool), *(_of_wiring() if accounts.added() else ())]
    summary = f"{words.count(len(pool.seats), 'account')}, {words.count(len(faults), 'fault')}"
    verdict = Verdict.REFUSED if faults else Verdict.OK
    return Answer.headed(summary, faults, pool.problems, verdict=verdict, faults=faults)


def _pinned(pool: Pool) -> Answer:
    lasting = [(session, bound) for session, bound in pool.bound if session.kind != "print"]
    ways = Counter(bound.way for _, bound in lasting)
    starting = sum(not session.entry and not session.problem for session in pool.fleet.sessions)
    problems = [*pool.problems, *["a session is still starting"] * starting]
    counts = {"pinned": ways[Way.RESTART], "movable": ways[Way.LIVE], "unclassified": len(problems)}
    verdict = Verdict.REFUSED if counts["pinned"] and not problems else Verdict.OK
    summary = ", ".join(f"{number} {name}" for name, number in counts.items())
    each = (
        words.one_line(f"{s.name} {s.sid}: {b.why}") for s, b in lasting if b.way is Way.RESTART
    )
    remedy = "; see ccswitch adopt --all" * bool(counts["pinned"])
    return Answer.headed(summary + remedy, each, problems, verdict=verdict, **counts)


def _of_accounts(pool: Pool) -> Iterator[str]:
    identities: dict[tuple[str, str], str] = {}
    for name, seat in pool.seats.items():
        credentials = accounts.folder(name, accounts.CREDENTIALS)
        if pool.standing(seat) is Standing.RETIRED:
            yield f"{name} has no working login; run: {choice.repair(seat)}"
        elif seat.meter.failing:
            yield f"{name} could not be measured: {seat.meter.problem}"
        elif os.path.exists(credentials) and os.stat(credentials).st_mode & 0o077:
            yield f"others can read the login of {name}; run: chmod 600 {credentials}"
        if name != accounts.DEFAULT and (apart := sharing.unshared(name)):
            yield f"{accounts.folder(name)} has its own {', '.join(apart)}, shared with no other"
        who = state_file.as_the_cli_sees(name).get("oauthAccount") or {}
        identity = (who.get("accountUuid", name), who.get("organizationUuid", ""))
        if (twin := identities.setdefault(identity, name)) != name:
            yield f"{name} and {twin} are one subscription; run: ccswitch remove {name}"


def _of_wiring() -> Iterator[str]:
    for rival in binding.rivals_in_settings():
        yield f"{rival} in settings.json beats every account's login"
    if not inbound.has_hook("StopFailure"):
        yield "no hook reports a usage limit; run: fleet up"
    if (loaded := schedule.loaded()) and "ccswitch" not in loaded.jobs:
        yield "its snapshot is not scheduled; run: fleet up"
