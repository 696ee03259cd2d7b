"""Claude Code. Every agent is read into its shapes, so little is left to do here."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from fleettools.core import paths
from fleettools.observe import entry as entries

if TYPE_CHECKING:
    from fleettools.core.process import Process
    from fleettools.observe.entry import Entry
    from fleettools.observe.lines import Reader
    from fleettools.observe.screen import Screen
    from fleettools.records.session import SessionRecord


class Claude:
    name, title, exit_command = "claude", "Claude Code", "/exit"
    is_wired = True

    def check_arguments(self, arguments: Sequence[str]) -> None:
        from fleettools.observe import flags

        flags.insist_on_a_new_session(arguments)

    def lasting(self, arguments: Sequence[str]) -> list[str]:
        from fleettools.observe import flags
        from fleettools.records import flag_file

        kept = []
        for flag, values in flags.parse(arguments):
            inline = flag in ("--settings", "--mcp-config")
            kept += [
                flag,
                *(flag_file.keep(v) if inline and flags.is_json(v) else v for v in values),
            ]
        return kept

    def command(
        self, sid: str, name: str, arguments: Sequence[str], prompt: str | None, *, resume: bool
    ) -> list[str]:
        identity = ["--resume" if resume else "--session-id", sid, *[f"--name={name}"] * bool(name)]
        return [*identity, *arguments, *(["--", prompt] if prompt else [])]

    def entry(self, running: Process, record: SessionRecord | None) -> Entry | None:
        return entries.load(self.source(running))

    def source(self, running: Process) -> str:
        return paths.home("sessions", f"{running.pid}.json")

    def background(self, running: Process, entry: Entry, record: SessionRecord | None) -> list[str]:
        stop = record and record.last_stop
        kinds = stop.background if stop else []
        if not kinds and entry.status == "shell":
            kinds = ["shell"]
        elif entry.status == "idle":
            # The roster is fresher than the last Stop hook, for the two kinds that it tracks.
            kinds = [kind for kind in kinds if kind not in ("shell", "subagent")]
        crons = stop.crons if stop else []
        return [*(f"a background {kind}" for kind in kinds), *(f"a cron ({x})" for x in crons)]

    def transcript(self, sid: str, cwd: str) -> str | None:
        """In its usual place. `transcript.Finder` searches the others."""
        folder = re.sub(r"[^A-Za-z0-9]", lambda c: "--" if c[0] > "\uffff" else "-", cwd)
        usual = paths.home("projects", folder, f"{sid}.jsonl")
        return usual if os.path.exists(usual) else None

    def wrote(self, path: str) -> bool:
        return path.startswith(paths.home("projects", ""))

    def reader(self) -> Reader:
        from fleettools.observe import lines

        return lines.parse

    def screen(self, captured: str) -> Screen:
        from fleettools.observe import screen

        return screen.parse(captured)


AGENT = Claude()
