"""Reading an account's usage through the official CLI, and `ccswitch preflight`."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

import click

from fleettools.act import environment
from fleettools.ccswitch import choice, sharing, state_file
from fleettools.ccswitch.choice import Seat, Standing
from fleettools.ccswitch.pool import OUT_OF_REACH, Pool
from fleettools.core import clock, paths, programs, words
from fleettools.core.command import command, dry_run
from fleettools.core.log import log
from fleettools.core.verdict import Answer, CouldNotLook, Verdict
from fleettools.observe import roster
from fleettools.records import accounts, meter
from fleettools.records.meter import Window

TIMEOUT = 40.0
_QUIETLY = [
    "-p",
    "--safe-mode",
    "--no-session-persistence",
    "--output-format",
    "stream-json",
    "--verbose",
]
_LEAST_CALL = [".", "--model", "haiku", "--tools", "", "--system-prompt", "."]
_ASK = {
    "type": "control_request",
    "request_id": "1",
    "request": {"subtype": "get_usage", "skip_behaviors": True},
}


class LoginFailed(CouldNotLook):
    pass


def environment_for(name: str) -> dict[str, str]:
    """For the CLI to act as that account, straight from its folder."""
    env = environment.for_a_child() | {"FLEET_HOME": paths.home(), roster.HELPER: "1"}
    env = accounts.without_rivals(env, name)
    return env if name == accounts.DEFAULT else env | {"CLAUDE_CONFIG_DIR": accounts.folder(name)}


def refresh(seat: Seat, every: float) -> None:
    """Measure it, unless anybody has tried within `every` seconds. A minted one spends a call."""
    if seat.kind == OUT_OF_REACH:
        return
    with meter.editing(seat.name) as known:
        is_due = not clock.within(every, known.probed_at)
        known.probed_at = time.time() if is_due else known.probed_at
    if is_due:
        windows, failure = {}, None
        try:
            if seat.name != accounts.DEFAULT:
                sharing.prepare(seat.name)
            windows = (
                _by_asking(seat.name) if seat.kind == accounts.LOGIN else _by_calling(seat.name)
            )
        except CouldNotLook as error:
            failure = error
            log("ccswitch", f"PROBE {seat.name}: {error}")
        with meter.editing(seat.name) as known:
            known.take(windows, meter.PROBE)
            known.problem = str(failure) if failure else None
            if isinstance(failure, LoginFailed):
                known.retired_at = time.time()
    seat.meter = meter.load(seat.name)


def _by_asking(name: str) -> dict[str, Window]:
    events = _claude(name, "--input-format", "stream-json", stdin=json.dumps(_ASK) + "\n")
    answers = (e["response"].get("response") for e in events if e.get("type") == "control_response")
    if not (limits := (next(answers, None) or {}).get("rate_limits")):
        raise CouldNotLook("Claude Code gave no usage; it may be offline, or signed out")
    # When it is told to slow down it answers from its cache, and says so only here.
    fetched = (state_file.as_the_cli_sees(name).get("cachedUsageUtilization") or {}).get(
        "fetchedAtMs"
    )
    if not fetched:
        raise CouldNotLook("Claude Code did not say how old its reading is")
    return _windows(limits, fetched / 1000, scale=100)


def _by_calling(name: str) -> dict[str, Window]:
    events = list(_claude(name, *_LEAST_CALL))
    for event in reversed(events):
        if found := (event.get("rate_limit_info") or {}).get("unifiedWindows"):
            return _windows(found, time.time(), scale=1)
    errors = [
        event["error"] for event in events if event.get("type") == "assistant" and "error" in event
    ]
    if "authentication_failed" in errors:
        raise LoginFailed("its token was refused")
    raise CouldNotLook(
        f"Claude Code gave no usage: {errors[-1] if errors else 'it gave no reason'}"
    )


def _windows(given: dict[str, Any], at: float, scale: int) -> dict[str, Window]:
    found = {}
    try:
        for name, each in given.items():
            if name.startswith(meter.GENERAL) and each and each.get("utilization") is not None:
                reset = each.get("resets_at") or each.get("resetsAt")
                reset = (
                    datetime.fromisoformat(reset).timestamp() if isinstance(reset, str) else reset
                )
                found[name] = Window(each["utilization"] / scale, reset and float(reset), at)
    except (AttributeError, TypeError, ValueError) as error:
        raise CouldNotLook(f"cannot understand the usage that Claude Code gave: {error}") from error
    if meter.FIVE_HOUR not in found:
        raise CouldNotLook("the usage that Claude Code gave has no 5-hour window")
    return found


def _claude(name: str, *arguments: str, stdin: str = "") -> Iterator[dict[str, Any]]:
    said = programs.run(
        *("claude", *_QUIETLY, *arguments),
        stdin=stdin.encode(),
        env=environment_for(name) | {"CLAUDE_CODE_MAX_RETRIES": "2"},
        cwd=paths.jobs("ccswitch"),
        timeout=TIMEOUT,
        fine=(0, 1),
    )
    for line in said.splitlines():
        with suppress(ValueError):
            if isinstance(event := json.loads(line), dict):
                yield event


@command(example="ccswitch preflight work && ccswitch exec --account work -- claude")
@click.argument("name")
@dry_run
def preflight(name: str, dry_run: bool) -> Answer:
    """Measure an account: exit 0 if it has room, 1 if not, 2 if it cannot be measured.

    A minted account is measured by one very small model call. None is measured twice in 300 s.
    """
    pool = Pool()
    seat = pool.seat(name)
    if not dry_run:
        refresh(seat, pool.rules.probe_every.seconds)
    found, known = pool.standing(seat), seat.meter
    if found is Standing.RETIRED:
        verdict, text = Verdict.REFUSED, f"account {name} is retired; run: {choice.repair(seat)}"
    elif known.failing or found is Standing.UNMEASURED or not known.at:
        verdict, text = (
            Verdict.COULD_NOT_LOOK,
            f"at account {name}: {known.problem or 'it has no fresh reading'}",
        )
    else:
        verdict = Verdict.OK if found is Standing.ROOM else Verdict.REFUSED
        text = f"account {seat.numbers()}: {found}, {words.duration(time.time() - known.at)} ago"
    return Answer(
        f"{verdict.heading} {text}",
        verdict=verdict,
        name=name,
        standing=found,
        windows=known.windows,
    )
