"""`fleet-e2e`: proof that a real turn works, from the start of a session to its exit."""

from __future__ import annotations

import json
import os
import time
import uuid

import click

from fleettools.act import launch, leave
from fleettools.core import clock, paths, store
from fleettools.core.command import command, dry_run, progress
from fleettools.core.log import log
from fleettools.core.verdict import Answer, CouldNotLook, Failure, Refused
from fleettools.observe import address, transcript
from fleettools.observe.lines import User
from fleettools.records import session as records
from fleettools.sessions import wait

TURN_TIMEOUT = 120
CUE = "This is an automatic check of your shell tool."
VARIABLE = "FLEET_E2E_NONCE"
COMMAND = f"printenv {VARIABLE}"


class Pass(store.Record):
    at: float
    seconds: float
    offline: bool
    sid: str


@command(example="fleet-e2e --offline")
@click.option("--offline", is_flag=True, help="Use the sandbox: no account, no quota.")
@dry_run
def fleet_e2e(offline: bool, dry_run: bool) -> Answer:
    """Prove that a real turn works, in a throwaway session.

    The session must read a nonce with its shell tool. Without --offline it spends one small turn of
    your quota, in the current directory, which Claude Code must already trust.
    """
    if dry_run:
        where = "the sandbox" if offline else f"{os.getcwd()}, on your account"
        return Answer(f"OK would run one turn in {where}", offline=offline)
    progress("Running one turn in a throwaway session")
    began, mode = time.monotonic(), "offline" if offline else "online"
    try:
        sid = _in_sandbox() if offline else _one_turn()
    except Failure as failure:
        log("fleet-e2e", f"FAIL {mode}: {failure.headline}")
        raise
    passed = Pass(time.time(), round(time.monotonic() - began, 1), offline, sid)
    store.save(paths.jobs("fleet-e2e", f"last-pass-{mode}.json"), passed)
    log("fleet-e2e", f"PASS {mode} in {passed.seconds}s")
    text = f"OK the nonce came back through the shell tool in {passed.seconds}s ({mode})"
    return Answer(text, sid=sid, seconds=passed.seconds, offline=offline)


def _one_turn() -> str:
    """The nonce is in no prompt, so only a command that really ran can produce it."""
    nonce, sid = uuid.uuid4().hex, str(uuid.uuid4())
    plan = launch.Plan(
        sid=sid,
        name="fleet-e2e",
        cwd=os.getcwd(),
        arguments=[
            *("--model", "haiku", "--tools", "Bash", "--strict-mcp-config"),
            *("--allowedTools", f"Bash({COMMAND})"),
        ],
        prompt=f"{CUE} Run exactly `{COMMAND}`, then say what it printed.",
        variables={VARIABLE: nonce},
    )
    record = launch.launch(plan).record
    session = address.live(sid)
    if not any(wait.rested(session) for _ in clock.ticks(TURN_TIMEOUT, wait.EVERY)):
        raise CouldNotLook(f"the turn took over {TURN_TIMEOUT}s; see fleet attach {sid}")
    leave.leave(session)
    records.forget(record)
    prompts = [x for x in transcript.Follower(sid, plan.cwd, 0).lines() if isinstance(x, User)]
    if not any(nonce.encode() in result for line in prompts for result in line.tool_results):
        raise Refused(f"no result of the shell tool held the nonce; see fleet last {sid}")
    return sid


def _in_sandbox() -> str:
    from fleettools.rehearsal.sandbox import Sandbox
    from fleettools.rehearsal.stand_in import Reply, shell

    with Sandbox() as box:
        box.api.script(CUE, shell(COMMAND), lambda request: Reply(request.news))
        result = json.loads(box.run("fleet-e2e", "--json").stdout)
    if result["verdict"] != "ok":
        failure = Refused if result["verdict"] == "refused" else CouldNotLook
        raise failure(f"in the sandbox: {result['reason']}")
    return str(result["sid"])
