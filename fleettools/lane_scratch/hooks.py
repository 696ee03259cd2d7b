"""The two guards, before each tool call that can write. The standard library alone."""

from __future__ import annotations

import os
import time

from fleettools.core import paths, plain
from fleettools.records import hooked

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def has_work(payload: dict[str, Any]) -> bool:
    if payload["hook_event_name"] != "PreToolUse":
        return False
    guarded = payload["tool_name"] != "Bash" and os.path.isdir(paths.jobs("write-guard", "on"))
    return guarded or os.path.isdir(paths.jobs("lane-scratch", payload["session_id"]))


def handle(payload: dict[str, Any]) -> dict[str, object] | None:
    from fleettools.core.verdict import CouldNotLook

    try:
        found = _objection(payload)
    except CouldNotLook as error:
        return {"systemMessage": f"This write is NOT GUARDED: {error}"}
    if not found:
        return None
    decision = {"permissionDecision": "deny", "permissionDecisionReason": found}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse"} | decision}


def _objection(payload: dict[str, Any]) -> str | None:
    given, cwd = payload["tool_input"], payload["cwd"]
    if payload["tool_name"] == "Bash":
        from fleettools.lane_scratch import shell

        return _in_scratch(payload, list(shell.written(_with_lanes(payload), cwd)))
    path = os.path.join(cwd, os.path.expanduser(given.get("file_path") or given["notebook_path"]))
    return _read_only(path) or _in_scratch(payload, [(path, False)])


def _with_lanes(payload: dict[str, Any]) -> str:
    """The command, with each `$(lane-scratch ITEM)` as the folder that it will print."""
    import re

    from fleettools.lane_scratch import lanes

    root = lanes.root_of(payload["session_id"])
    return re.sub(
        r"\$\(lane-scratch ([\w.][\w.-]*)\)",
        lambda m: f"{root}/lanes/{m[1]}",
        payload["tool_input"]["command"],
    )


def _in_scratch(payload: dict[str, Any], targets: list[tuple[str, bool]]) -> str | None:
    from fleettools.lane_scratch import lanes

    # Claude Code gives `agent_id` in a sub-agent's calls, and leaves it out of the session's own.
    agent = payload.get("agent_id", "")
    writer = f"sub-agent {agent}" if agent and isinstance(agent, str) else None
    writer = writer if "agent_id" in payload else lanes.MAIN
    objections = (
        lanes.objection(payload["session_id"], path, writer, appends=appends)
        for path, appends in targets
    )
    return next(filter(None, objections), None)


def _read_only(path: str) -> str | None:
    if not (record := hooked.record()):
        return None
    own = paths.jobs("write-guard", "on", f"{(thread := record['thread'])}.json")
    if not (guard := plain.load(own, "folders", "bypasses")):
        return None
    from fleettools.core.log import log

    path = os.path.realpath(path)
    within = ((folder, _below(path, folder)) for folder in guard["folders"])
    if not (
        tree := next((f for f, rest in within if rest is not None and ".git" not in rest), None)
    ):
        return None
    for bypass in guard["bypasses"]:
        if time.time() < bypass["until"] and any(
            _below(path, p) is not None for p in bypass["paths"]
        ):
            log("write-guard", f"{thread} BYPASSED for {path}: {bypass['reason']}")
            return None
    log("write-guard", f"{thread} REFUSED {path}")
    return (
        f"write-guard: {tree} is read-only to this session, so {path} was not written. Hand the"
        " change to a session with a worktree, or see fleet write-guard bypass --help."
    )


def _below(path: str, folder: str) -> list[str] | None:
    """The names that lead from `folder` down to `path`; None if it is not there."""
    rest: list[str] = []
    while True:
        # A Mac ignores letter case, so two spellings can be one folder.
        same_but_for_case = path.lower() == folder.lower() and os.path.exists(path)
        if path == folder or (
            same_but_for_case and os.path.exists(folder) and os.path.samefile(path, folder)
        ):
            return rest
        path, name = os.path.split(path)
        if not name:
            return None
        rest.insert(0, name)
