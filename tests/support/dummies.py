"""Stand-in sessions: a sleeping process, with the files that Claude Code would have written."""

import json
import re
import sys
import time
import uuid
from datetime import UTC, datetime

from fleettools.core import process


def line(kind, ago=0, **fields):
    at = datetime.fromtimestamp(time.time() - ago, UTC).isoformat(timespec="milliseconds")
    return {"type": kind, "timestamp": at.replace("+00:00", "Z"), "isSidechain": False} | fields


def asked(text, by="human", **fields):
    origin = {"origin": {"kind": by}} if by else {}
    return line("user", message={"role": "user", "content": text}, **origin, **fields)


def said(text, tokens=1000, stop="end_turn", id=None, model="claude-opus-5-6", **fields):
    usage = {"input_tokens": 10, "cache_read_input_tokens": tokens - 10, "output_tokens": 5}
    content = [{"type": "text", "text": text}]
    message = {"id": id or uuid.uuid4().hex, "model": model, "content": content, "usage": usage}
    return line("assistant", message=message | {"stop_reason": stop}, **fields)


def tool_result(text, **fields):
    return asked([{"type": "tool_result", "tool_use_id": "t", "content": text}], by=None, **fields)


def turn_end(**fields):
    return line("system", subtype="turn_duration", **fields)


def jsonl(*lines):
    return "".join(json.dumps(each, separators=(",", ":")) + "\n" for each in lines)


def in_a_pane(box, env):
    """The pid of a process that sleeps in a tmux session of its own."""
    given = [f"-e{name}={value}" for name, value in env.items()]
    return int(box.ok("tmux", "new-session", "-dPF#{pane_pid}", *given, "sleep", "9999"))


class Dummy:
    def __init__(self, box, *lines, pid=None, ago=0, **fields):
        self.child = None if pid else box.spawn("sleep", "3600")
        self.pid, self.sid = pid or self.child.pid, fields.get("sessionId") or str(uuid.uuid4())
        now = int(time.time() * 1000)
        self.entry = {
            "pid": self.pid,
            "sessionId": self.sid,
            "cwd": str(box.project),
            "startedAt": now,
            "kind": "interactive",
            "entrypoint": "cli",
            "name": f"dummy-{self.pid}",
            "status": "idle",
            "statusUpdatedAt": now - ago * 1000,
        }
        if sys.platform == "linux":
            self.entry["procStart"] = process.find(self.pid).start
        self.roster_file = box.config / "sessions" / f"{self.pid}.json"
        self.update(**fields)
        folder = box.config / "projects" / re.sub("[^A-Za-z0-9]", "-", self.entry["cwd"])
        self.transcript = folder / f"{self.sid}.jsonl"
        folder.mkdir(parents=True, exist_ok=True)
        if lines:
            self.append(*lines)

    def update(self, **fields):
        self.entry |= fields
        self.roster_file.parent.mkdir(exist_ok=True)
        staged = self.roster_file.with_suffix(".tmp")
        staged.write_text(json.dumps(self.entry))
        staged.replace(self.roster_file)

    def append(self, *lines):
        with self.transcript.open("a") as file:
            file.write(jsonl(*lines))

    @property
    def env(self):
        """For a command to run as if inside it."""
        return {"CLAUDE_PID": str(self.pid)}

    def kill(self):
        self.child.kill()
        self.child.communicate()
