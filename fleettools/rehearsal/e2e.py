"""`fleet-e2e`: proof that a real turn works, from the start of a session to its exit."""

from __future__ import annotations

import json
import os
import signal
import time
import uuid
from contextlib import suppress

import click

from fleettools.act import launch, leave, speak, track
from fleettools.core import clock, paths, programs, store
from fleettools.core.command import command, dry_run, progress
from fleettools.core.log import log
from fleettools.core.verdict import Answer, CouldNotLook, Failure, Refused
from fleettools.observe import address, binding, transcript
from fleettools.observe.lines import User
from fleettools.records import accounts
from fleettools.records import session as records
from fleettools.sessions import wait

TURN_TIMEOUT = 120
CUE = "This is an automatic check of your shell tool."
VARIABLE = "FLEET_E2E_NONCE"
COMMAND = f"printenv {VARIABLE}"
PROMPT = f"{CUE} Run exactly `{COMMAND}`, then say what it printed."


class Pass(store.Record):
    at: float
    seconds: float
    offline: bool
    sid: str


@command(example="fleet-e2e --offline")
@click.option("--offline", is_flag=True, help="Use the sandbox: no account, no quota.")
@click.option(
    "--switch", "drill", flag_value="switch", help="Then move it, and prove another turn."
)
@click.option("--walled", "drill", flag_value="walled", help="The same, as if it were at a limit.")
@click.option("--installed", is_flag=True, help="With --offline: try the claude on your PATH.")
@dry_run
def fleet_e2e(offline: bool, installed: bool, drill: str | None, dry_run: bool) -> Answer:
    """Prove that a real turn works, in a throwaway session.

    The session must read a nonce with its shell tool. Without --offline it spends one small turn of
    your quota, in the current directory, which Claude Code must already trust.
    """
    if dry_run:
        where = "the sandbox" if offline else f"{os.getcwd()}, on your account"
        return Answer(f"OK would run one turn in {where}", offline=offline)
    progress("Running one turn in a throwaway session")
    began, mode = time.monotonic(), "offline" if offline else "online"
    mode += f"-{drill}" if drill else ""
    try:
        sid = (
            _in_sandbox(drill, programs.find("claude") if installed else None)
            if offline
            else _turns(drill)
        )
    except Failure as failure:
        log("fleet-e2e", f"FAIL {mode}: {failure.headline}")
        raise
    passed = Pass(time.time(), round(time.monotonic() - began, 1), offline, sid)
    store.save(paths.jobs("fleet-e2e", f"last-pass-{mode}.json"), passed)
    log("fleet-e2e", f"PASS {mode} in {passed.seconds}s")
    text = f"OK the nonce came back through the shell tool in {passed.seconds}s ({mode})"
    return Answer(text, sid=sid, seconds=passed.seconds, offline=offline)


def _turns(drill: str | None) -> str:
    """The nonce is in no prompt, so only a command that really ran can produce it."""
    if drill and not accounts.added():
        raise Refused("there is no account to move to; add one with: ccswitch login NAME")
    nonce, sid = uuid.uuid4().hex, str(uuid.uuid4())
    plan = launch.Plan(
        sid=sid,
        name="fleet-e2e",
        cwd=os.getcwd(),
        arguments=[
            *("--model", "haiku", "--tools", "Bash", "--strict-mcp-config"),
            *("--allowedTools", f"Bash({COMMAND})"),
        ],
        prompt=PROMPT,
        variables={VARIABLE: nonce},
    )
    launch.launch(plan)
    try:
        _check_turn(transcript.Follower(sid, plan.cwd, 0), sid, nonce)
        if drill:
            _move(sid, drill)
            _check_turn(speak.send(address.live(sid), PROMPT, "fleet-e2e").follower, sid, nonce)
    except Failure:
        with suppress(Failure):  # one that cannot leave is in fleet status, to be looked at
            _end(sid)
        raise
    _end(sid)
    return sid


def _end(sid: str) -> None:
    record = track.record_of(session := address.live(sid))
    leave.leave(session)
    records.forget(record)


def _check_turn(follower: transcript.Follower, sid: str, nonce: str) -> None:
    session = address.live(sid)
    if not any(wait.rested(session) for _ in clock.ticks(TURN_TIMEOUT, wait.EVERY)):
        raise CouldNotLook(f"the turn took over {TURN_TIMEOUT}s; see fleet attach {sid}")
    prompts = (line for line in follower.lines() if isinstance(line, User))
    if not any(nonce.encode() in result for line in prompts for result in line.tool_results):
        raise Refused(f"no result of the shell tool held the nonce; see fleet last {sid}")


def _move(sid: str, drill: str) -> None:
    before = binding.of(address.live(sid).process).account
    run = (programs.ours("ccswitch"), f"{drill}-drill", "--sid", sid, "--json")
    result = json.loads(programs.run(*run, timeout=TURN_TIMEOUT, fine=(0, 1, 2)))
    _raise_unless_ok(result, "the drill")
    if binding.of(address.live(sid).process).account == before:
        raise Refused(f"the drill passed, but the session is still on {before}")


def _in_sandbox(drill: str | None, claude: str | None) -> str:
    from fleettools.rehearsal.sandbox import Sandbox
    from fleettools.rehearsal.stand_in import Reply, shell

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the sandbox is removed
    with Sandbox(claude) as box:
        box.api.script(CUE, shell(COMMAND), lambda request: Reply(request.news))
        for name in ("one", "two") if drill else ():
            box.run("ccswitch", "mint", name, "--stdin", stdin=box.subscription(name).token)
            if (measured := box.run("ccswitch", "preflight", name)).returncode:
                said = (measured.stdout + measured.stderr).strip()
                raise CouldNotLook(f"in the sandbox, ccswitch preflight said: {said}")
        result = json.loads(
            box.run("fleet-e2e", "--json", *([f"--{drill}"] if drill else [])).stdout
        )
        _raise_unless_ok(result, "in the sandbox")
        if drill and len({request.account for request in box.api.requests()}) != 2:
            raise Refused("in the sandbox: both turns carried the same token")
    return str(result["sid"])


def _raise_unless_ok(result: dict[str, str], where: str) -> None:
    if result["verdict"] != "ok":
        failure = Refused if result["verdict"] == "refused" else CouldNotLook
        raise failure(f"{where}: {result['reason']}")
