"""Fleets to measure on: sleeping processes in panes, with copies of a real session's files."""

import json
import os
import random
import re
import time
import uuid
from typing import NamedTuple
from unittest import mock

from fleettools.act import own
from fleettools.ccswitch import journal
from fleettools.core import git, log, process, store
from fleettools.records import host, post, session, task
from fleettools.records.terms import Acceptance, Check, Contract, Phase
from fleettools.rehearsal.stand_in import Reply, shell
from fleettools.systems import bake
from tests.support.dummies import Dummy, in_a_pane

MB, DAY = 2**20, 86400
STATUSES = ("idle", "idle", "busy", "shell")


class Size(NamedTuple):
    sessions: int
    tasks: int
    megabytes: int
    """Of all the transcripts."""
    largest: int
    messages: int
    days: int
    """For which it has been running."""
    log: int
    """The megabytes of a log that the catalog searches."""


SMALL = Size(5, 10, 10, 1, 10, 1, 1)
USUAL = Size(100, 500, 300, 200, 100, 30, 1024)
LARGE = Size(350, 5000, 3072, 1024, 10_000, 365, 1024)


def real_session(box):
    """A real session after a few turns with tool calls, and the text of its transcript."""
    box.api.script("look around", shell("ls -lR /etc | head -300"), Reply("I looked. " * 200))
    real = box.start("real", "--goal", "look around")
    for _ in range(3):
        box.ok("msg", "real", "look around again", "--wait")
    return real, next(box.config.glob(f"projects/*/{real.sid}.jsonl")).read_text()


class Filler:
    """Adds sessions and their past to a sandbox. Each run makes other names, ages and sizes."""

    def __init__(self, box, real, text, env=None):
        self.box, self.env, self.chance = box, env or {}, random.Random()
        self.text = text.replace(real.sid, "SESSION")
        own_fields = ("pid", "sessionId", "procStart", "startedAt", "name", "cwd", "tmux")
        entry = json.loads(real.roster_file.read_text())
        self.entry = {key: value for key, value in entry.items() if key not in own_fields}
        self.entry["messagingSocketPath"] = "unused"

    def fill(self, size, tour):
        """The sandbox has the real session and the tour's three already. Returns the others."""
        for each in (tour.idle, tour.held, tour.passing):
            each.update(**self.entry | {"status": each.entry["status"]})
        self.write(tour.idle.transcript, size.largest * MB)
        each = (size.megabytes - size.largest) * MB - size.tasks * len(self.text) // 4
        live = self.sessions(size.sessions - 4, each // (size.sessions - 4))
        with mock.patch.dict(os.environ, self.box.env):
            ended = [self._ended(size.days) for _ in range(size.tasks - len(live))]
            self._mail(size.messages, tour.held, live, ended)
            self._logs(size.days)
        with tour.log.open("a") as file:  # its only match is its first line
            file.writelines(["2030-01-01 00:00:00 some line of a log\n" * 26_886] * size.log)
        return live

    def sessions(self, count, mean_bytes):
        """Each has an active task under the supervisor, and every tenth a worktree."""
        made = []
        for n in range(count):
            slug = self._slug()
            cwd, tree = self.box.project, None
            if n % 10 == 9 and (cwd / ".git").exists():
                cwd, base = self.box.home / "trees" / slug, git.commit(str(cwd), "HEAD")
                self.box.git(self.box.project, "worktree", "add", "-b", slug, cwd)
                tree = task.Worktree(str(cwd), str(self.box.project), slug, "main", base)
            fields = self.entry | {"status": STATUSES[n % 4], "cwd": str(cwd), "name": slug}
            made.append(dummy := Dummy(self.box, pid=in_a_pane(self.box, self.env), **fields))
            self.write(dummy.transcript, self.chance.uniform(0.2, 1.8) * mean_bytes)
            with mock.patch.dict(os.environ, self.box.env):
                self._record(process.find(dummy.pid).identity, dummy.sid, cwd, slug, tree)
        return made

    def write(self, path, length):
        with path.open("w") as file:
            while file.tell() < length:
                copy = self.text.replace("msg_", f"msg_{self.chance.getrandbits(48):x}")
                file.write(copy.replace("SESSION", path.stem))

    def _slug(self):
        return f"{self.chance.choice(['fix', 'add', 'review'])}-{self.chance.getrandbits(32):x}"

    def _record(self, identity, sid, cwd, slug, tree=None, state=task.TaskState.ACTIVE):
        record = session.SessionRecord(identity, os.urandom(8).hex(), [sid], str(cwd), [])
        record.name, record.task, record.launched, record.registered = slug, slug, True, True
        goal = "Mend what is broken. " * self.chance.randrange(1, 100)
        made = task.Task(slug, state, goal, str(cwd), sid, record.thread, time.time())
        made.worktree, made.acceptance = tree, Acceptance(goal, [Check("cmd", "make test")])
        made.contract = Contract(1, [f"{cwd}/{slug}"], [f"{cwd}/{slug}.md"], None)
        made.contract.reach(Phase.DISPATCHED)
        own.bind(made, None, "a benchmark")
        journal.note_stay(sid, "work")
        return session.update(identity, lambda _: record)

    def _ended(self, days):
        """It ran in a folder of its own, and had one turn."""
        sid, slug = str(uuid.uuid4()), self._slug()
        cwd, gone = self.box.home / "trees" / slug, process.Identity(2**22, slug, "")
        record = self._record(gone, sid, cwd, slug, state=task.TaskState.DONE)
        at = time.time() - self.chance.uniform(0, min(days, 179) * DAY)
        with mock.patch("time.time", return_value=at):
            session.end(record, session.Departure.SESSION_EXIT)
        os.utime(self.box.config / f"jobs/sessions/ended/{sid}.json", (at, at))
        (folder := self.box.config / "projects" / re.sub(r"\W|_", "-", str(cwd))).mkdir()
        turn = self.text[: self.text.index("\n", len(self.text) // 4) + 1]
        (folder / f"{sid}.jsonl").write_text(turn.replace("msg_", f"msg_{slug}"))
        return record

    def _mail(self, count, first, live, ended):
        """Half is for one session. The rest is for others that are busy, or have left."""
        busy = [session.of_pid(each.pid) for each in live if each.entry["status"] == "busy"]
        others = busy + ended[: len(busy) + 1]
        for n in range(count):
            to = self.chance.choice(others) if n % 2 else session.of_pid(first.pid)
            text = "Have a look at this. " * self.chance.randrange(1, 50)
            letter = post.Letter(
                thread=to.thread, key=f"{n:09d}", sid=to.sid, text=text, sender="x"
            )
            store.save(letter.path, letter)

    def _logs(self, days):
        """What the tools keep of so many days: logs rotate, and histories have a length."""
        self.box.ok("host-headroom")
        now, memory = time.time(), host.snapshot().memory
        for tool in os.listdir(self.box.config / "jobs"):
            for _ in range(min(days * 300, 25_000)):
                log.log(tool, "OK one of the lines that a scheduled job writes on every run")
        samples = [host.Sample(now - 60 * n, memory, 5) for n in range(1440, 0, -1)]
        store.save(str(self.box.config / "jobs/host/history.json"), host.History(samples))
        held = {name: [] for name in bake.EACH_HOUR}
        hours = range(min(days * 24, bake.KEEP), 0, -1)
        ticks = ({"format": 1, "at": now - 3600 * n, "regressed": held} for n in hours)
        (path := self.box.config / "jobs/fleet-bake/ticks.jsonl").parent.mkdir(exist_ok=True)
        path.write_text("".join(f"{json.dumps(tick)}\n" for tick in ticks))
