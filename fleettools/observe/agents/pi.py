"""Pi. An extension, `canon/pi-extension.js`, writes down its state and links to its transcript."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from datetime import datetime

import msgspec

from fleettools.core import clock, paths, tmux
from fleettools.core.process import Process
from fleettools.core.verdict import CouldNotLook
from fleettools.observe import entry as entries
from fleettools.observe import screen
from fleettools.observe.agents import common
from fleettools.observe.entry import Entry
from fleettools.observe.lines import Assistant, Block, Line, Message, Reader, System, Usage
from fleettools.observe.screen import Screen
from fleettools.records import session as records
from fleettools.records.session import SessionRecord

SHOWS_WITHIN = 1.0
_SWITCHES = """--no-tools -nt --no-builtin-tools -nbt --no-extensions -ne --no-skills -ns
    --no-themes --no-prompt-templates -np --no-context-files -nc --verbose --offline""".split()
_VALUED = """--provider --model --models --thinking --system-prompt --append-system-prompt --tools
    -t --extension -e --skill --prompt-template --theme --session-dir""".split()


class _Usage(msgspec.Struct, rename="camel"):
    input: int = 0
    cache_read: int = 0
    cache_write: int = 0


class _Message(msgspec.Struct, rename="camel"):
    role: str
    content: str | list[Block] = ""
    model: str | None = None
    stop_reason: str | None = None
    error_message: str = ""
    usage: _Usage = msgspec.field(default_factory=_Usage)


class _Record(msgspec.Struct):
    type: str
    timestamp: datetime
    id: str
    message: _Message | None = None


def _line(raw: bytes, path: str) -> Line | None:
    record = common.decode(raw, _Record, path)
    at, said = record.timestamp, record.message
    if record.type == "compaction":
        return System(timestamp=at, subtype="compact_boundary")
    if not said or said.role not in ("user", "toolResult", "assistant"):
        return None
    if said.role != "assistant":
        return (
            common.prompt(at, Message(said.content).text)
            if said.role == "user"
            else common.tool_result(at)
        )
    if said.stop_reason == "error":  # it does not say which errors are limits, or when those end
        error = Message(said.error_message, record.id, "<synthetic>")
        return Assistant(timestamp=at, message=error, is_api_error_message=True)
    used = Usage(said.usage.input, said.usage.cache_write, said.usage.cache_read)
    stop = "tool_use" if said.stop_reason == "toolUse" else said.stop_reason
    return Assistant(timestamp=at, message=Message(said.content, record.id, said.model, stop, used))


def _can_be_cancelled(running: Process, record: SessionRecord) -> bool:
    """No event says that a retry is pending, or that a compaction was given up. The screen does."""
    if not (pane := common.pane_of(running, record)):
        raise CouldNotLook(f"the pane of process {running.pid} cannot be found")
    above_its_input = re.split(r"(?m)^─+$", AGENT.screen(tmux.capture(pane)).text)[-3:][0]
    return above_its_input.split()[-2:] == ["to", "cancel)"]


class Pi:
    name, title, exit_command = "pi", "Pi", "/quit"
    is_wired = False

    def check_arguments(self, arguments: Sequence[str]) -> None:
        common.check_arguments(self.name, arguments, _SWITCHES, _VALUED)

    def lasting(self, arguments: Sequence[str]) -> list[str]:
        return list(arguments)

    def command(
        self, sid: str, name: str, arguments: Sequence[str], prompt: str | None, *, resume: bool
    ) -> list[str]:
        own = ["--extension", paths.shipped("canon", "pi-extension.js")]
        own += ["--fleet-state", paths.jobs("sessions")]
        own += ["--session", os.path.realpath(self._link(sid))] * resume
        # It takes no `--`. A task's prompt begins with a bracket, and so is no flag and no file.
        return [*own, *arguments, *([prompt] if prompt else [])]

    def entry(self, running: Process, record: SessionRecord | None) -> Entry | None:
        found = entries.load(self.source(running))
        if found and record and not record.registered:
            found.follows.append(record.sid)
        if found and record and found.status == "unsure":
            is_recent = clock.within(SHOWS_WITHIN, found.status_since)
            found.status = "busy" if is_recent or _can_be_cancelled(running, record) else "idle"
        return found

    def source(self, running: Process) -> str:
        return f"{records.live_folder()}/{running.pid}.pi"

    def background(self, running: Process, entry: Entry, record: SessionRecord | None) -> list[str]:
        return ["a background shell"] * bool(common.descendants(running))

    def transcript(self, sid: str, cwd: str) -> str | None:
        return link if os.path.exists(link := self._link(sid)) else None

    def wrote(self, path: str) -> bool:
        return path.startswith(self._link("").removesuffix(".jsonl"))

    def reader(self) -> Reader:
        return _line

    def screen(self, captured: str) -> Screen:
        return screen.parse(captured, prompts=("",), pointer="→")

    def _link(self, sid: str) -> str:
        return paths.jobs("sessions", "pi", f"{sid}.jsonl")


AGENT = Pi()
