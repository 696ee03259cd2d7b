"""Codex. Its hooks need the person's trust, so its state is read from the title that it gives its
terminal, and its turns from its rollout file."""

from __future__ import annotations

import glob
import os
import re
import time
from collections.abc import Sequence
from datetime import datetime

import msgspec

from fleettools.core import files, process
from fleettools.core.process import Process
from fleettools.core.verdict import CouldNotLook
from fleettools.observe import screen, transcript
from fleettools.observe.agents import common
from fleettools.observe.entry import Entry
from fleettools.observe.lines import Assistant, Line, Message, Reader, System, Usage
from fleettools.observe.screen import Screen
from fleettools.records.session import SessionRecord

_SWITCHES = """--oss --search --approve-for-me --no-alt-screen --strict-config
    --dangerously-bypass-approvals-and-sandbox""".split()
_VALUED = """-c --config --enable --disable -m --model -p --profile -s --sandbox -a
    --ask-for-approval --add-dir --local-provider""".split()
_TITLE = 'tui.terminal_title=["run-state","activity","session-id"]'
_STATUS = {"Action Required": "waiting", "Ready": "idle"}


class _Text(msgspec.Struct):
    text: str = ""


class _Item(msgspec.Struct):
    type: str
    content: msgspec.Raw = msgspec.Raw(b"[]")


class _Error(msgspec.Struct):
    message: str
    codex_error_info: object = None


class _Usage(msgspec.Struct):
    input_tokens: int = 0


class _Payload(msgspec.Struct):
    type: str = ""
    turn_id: str | None = None
    item: _Item | None = None
    last_agent_message: str | None = None
    error: msgspec.Raw = msgspec.Raw(b"null")
    response_id: str | None = None
    model: str | None = None
    usage: _Usage | None = None


class _Record(msgspec.Struct):
    timestamp: datetime
    type: str
    payload: msgspec.Raw


def _home() -> str:
    return os.environ.get("CODEX_HOME") or os.path.expanduser("~/.codex")


def _line(raw: bytes, path: str) -> Line | None:
    record = common.decode(raw, _Record, path)
    at = record.timestamp
    if record.type == "compacted":
        return System(timestamp=at, subtype="compact_boundary")
    if record.type not in ("event_msg", "response_item", "token_usage_record"):
        return None
    said = common.decode(bytes(record.payload), _Payload, path)
    if record.type == "token_usage_record" and said.usage:
        used = Usage(said.usage.input_tokens)
        return Assistant(
            timestamp=at, message=Message("", said.response_id, said.model, "tool_use", used)
        )
    if said.type == "item_completed" and said.item and said.item.type == "UserMessage":
        parts = common.decode(bytes(said.item.content), list[_Text], path)
        return common.prompt(at, "\n".join(part.text for part in parts))
    if said.type.endswith("_call_output"):
        return common.tool_result(at)
    if said.type == "turn_aborted":
        return System(timestamp=at, subtype="turn_duration")
    return _ending(at, said, path) if said.type == "task_complete" else None


def _ending(at: datetime, said: _Payload, path: str) -> Assistant:
    if bytes(said.error) == b"null":
        answer = Message(said.last_agent_message or "", said.turn_id, stop_reason="end_turn")
        return Assistant(timestamp=at, message=answer)
    error = common.decode(bytes(said.error), _Error, path)
    return Assistant(
        timestamp=at,
        message=Message(error.message, said.turn_id, "<synthetic>"),
        is_api_error_message=True,
        api_error="usage_limit_reached"
        if error.codex_error_info == "usage_limit_exceeded"
        else "other",
        error="authentication_failed" if error.codex_error_info == "unauthorized" else None,
    )


class Codex:
    name, title, exit_command = "codex", "Codex", "/quit"
    is_wired = False

    def check_arguments(self, arguments: Sequence[str]) -> None:
        common.check_arguments(self.name, arguments, _SWITCHES, _VALUED)

    def lasting(self, arguments: Sequence[str]) -> list[str]:
        return list(arguments)

    def command(
        self, sid: str, name: str, arguments: Sequence[str], prompt: str | None, *, resume: bool
    ) -> list[str]:
        # Under its shared daemon, a session's work and memory would not be its own process's.
        own = ["--no-daemon", *arguments, "-c", _TITLE]
        return [*["resume", sid] * resume, *own, *(["--", prompt] if prompt else [])]

    def entry(self, running: Process, record: SessionRecord | None) -> Entry | None:
        assert record
        variable = process.variables(running.pid)
        if (its := variable("CODEX_HOME")) and os.path.realpath(its) != os.path.realpath(_home()):
            raise CouldNotLook(f"process {running.pid} has another CODEX_HOME, {its}")
        title = pane.title if (pane := common.pane_of(running, record)) else ""
        if not (found := re.fullmatch(r"(.+?)\W+([0-9a-f]{8}-[0-9a-f-]{20,28})\.*", title)):
            return None
        # The title has room for most of the UUID. Codex holds a lock under the whole of it.
        known = [
            *record.sids,
            *(x.removesuffix(".lock") for x in files.names(f"{_home()}/thread-writer-locks")),
        ]
        if not (sid := next((each for each in known if each.startswith(found[2])), None)):
            return None
        path = self.transcript(sid, record.cwd)
        with files.trying("read", path or ""):
            changed_at = max(running.started_at, os.path.getmtime(path) if path else 0)
        status = next((_STATUS[words] for words in _STATUS if words in found[1]), "busy")
        return Entry(
            session_id=sid,
            cwd=record.cwd,
            started_at=1000 * running.started_at,
            status=status,
            waiting_for="it asks for an approval or an answer" if status == "waiting" else None,
            status_updated_at=1000 * changed_at,
            follows=[] if record.registered else [record.sid],
        )

    def source(self, running: Process) -> str:
        return f"the state in the title of the pane of process {running.pid}"

    def background(self, running: Process, entry: Entry, record: SessionRecord | None) -> list[str]:
        below = common.descendants(running)
        found = ["a background shell"] * any(
            process.variable(x.pid, "CODEX_THREAD_ID") for x in below
        )
        opened = (path for each in [running, *below[:1]] for path in process.open_files(each.pid))
        others = (path for path in opened if self.wrote(path) and entry.session_id not in path)
        return found + ["a background subagent"] * any(transcript.tail(x).mid_turn for x in others)

    def transcript(self, sid: str, cwd: str) -> str | None:
        """It is filed under its first day, in a time zone that may not be ours."""
        if not common.is_uuid7(sid):
            return None
        born = int(sid[:8] + sid[9:13], 16) / 1000
        days = (time.strftime("%Y/%m/%d", time.gmtime(born + 86400 * off)) for off in (0, -1, 1))
        patterns = (f"{glob.escape(_home())}/sessions/{day}/rollout-*-{sid}.jsonl" for day in days)
        return next((path for pattern in patterns for path in glob.iglob(pattern)), None)

    def wrote(self, path: str) -> bool:
        return os.path.basename(path).startswith("rollout-")

    def reader(self) -> Reader:
        return _line

    def screen(self, captured: str) -> Screen:
        return screen.parse(captured, prompts=("› ", "!"), pointer="›")


AGENT = Codex()
