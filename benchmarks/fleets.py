"""Fleets to measure on: sleeping processes in panes, with copies of a real session's files."""

import json
import uuid

from fleettools.core import programs
from fleettools.rehearsal.stand_in import Reply, shell
from tests.support.dummies import Dummy

STATUSES = ("idle", "idle", "busy", "waiting", "shell")


def real_session(box):
    """A real session after a few turns with tool calls, and the text of its transcript."""
    box.api.script("look around", shell("ls -lR /etc | head -300"), Reply("I looked. " * 200))
    session = box.start("real", "--goal", "look around")
    for _ in range(3):
        box.ok("msg", "real", "look around again", "--wait")
    return session, next(box.config.glob(f"projects/*/{session.sid}.jsonl")).read_text()


def stop_payload(box, sid, **fields):
    payload = {"hook_event_name": "Stop", "session_id": sid, "cwd": str(box.project)}
    return json.dumps(payload | fields)


def populate(box, model, text, count, largest_mb):
    """`count` more sessions like `model`, with transcripts of 1 MB but for the first."""
    entry = json.loads(model.roster_file.read_text())
    own = ("pid", "sessionId", "procStart", "startedAt", "name", "messagingSocketPath")
    shared = {key: value for key, value in entry.items() if key not in own}
    dummies = []
    for n in range(count):
        where = "#{pane_pid} #{session_name}:#{window_id}.#{pane_id}"
        pid, pane = box.ok("tmux", "new-session", "-dPF", where, "sleep", "3600").split()
        fields = shared | {"tmux": pane, "status": STATUSES[n % 5], "sessionId": str(uuid.uuid4())}
        dummy = Dummy(box, pid=int(pid), **fields)
        copy = text.replace(model.sid, dummy.sid)
        with dummy.transcript.open("w") as file:
            while file.tell() < (1 if n else largest_mb) * 2**20:
                file.write(copy)
        hook = programs.ours("fleet-hook")
        box.ok(hook, stdin=stop_payload(box, dummy.sid), env={"CLAUDE_PID": pid})
        dummies.append(dummy)
    return dummies
