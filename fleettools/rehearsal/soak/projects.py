"""What a project does beside its sessions: questions, pull requests, a board and a run queue."""

from __future__ import annotations

import itertools
import json
import re
import tomllib
from random import Random

from fleettools.rehearsal.github.server import GitHub
from fleettools.rehearsal.soak.fleet import Actor, Fleet, outcome
from fleettools.rehearsal.soak.ledger import new_mark

ITEMS = 1000
JOBS = "supervise queue sync blocked puller decide red-main gate-watch refresh-tracker".split()
_MODEL = """cmd:echo '{"decision": "choose", "option": 1}'"""


class Projects:
    def __init__(self, fleet: Fleet, github: GitHub) -> None:
        self._fleet, self._github, self._app = fleet, github, github.app
        self._seen, self._numbers = fleet.ledger.project, itertools.count()
        self._board, self._runs = fleet.box.home / "plans.git", fleet.box.home / "runs"

    def set_up(self) -> None:
        fleet, draft = self._fleet, self._fleet.box.home / "draft"
        self._app.required = {"Tests": None}
        self._app.job(self._app.main("success"), "Gate", "success", log="decided")
        fleet.must("git", "init", "-b", "main", str(draft))
        (draft / "plan.toml").write_text("".join(f'[[item]]\nid = "i{n}"\n' for n in range(ITEMS)))
        who = ("-c", "user.name=soak", "-c", "user.email=soak@localhost")
        fleet.must("git", "-C", str(draft), "add", ".")
        fleet.must("git", "-C", str(draft), *who, "commit", "-m", "Plan")
        fleet.must("git", "clone", "--bare", str(draft), str(self._board))
        fleet.must("git", "init", "--bare", state := str(fleet.box.home / "state.git"))
        fleet.must("fleet", "sync", "--remote", state)
        for key, value in {
            "boards.known": f"{self._board}#plan.toml",
            "boards.announce_to": self._github.announce_to,
            "github.repos": self._app.name,
            "github.poll_every": "5s",
            "github.gates": json.dumps(
                [{"repo": self._app.name, "workflow": "ci.yml", "line": "decided"}]
            ),
            "blocks.reminders": "0",
            "decide.models": json.dumps([_MODEL, f"{_MODEL} "]),
            "decide.enabled": "true",
        }.items():
            fleet.must("fleet", "config", key, value)
        fleet.must("fleet", "board", "driver-setup", "plan", "--start")

    def actors(self) -> list[Actor]:
        return [
            Actor("fleet blocked", 15, self._ask_and_answer),
            Actor("review-sub", 15, self._review),
            Actor("merge-evidence", 15, self._merge),
            *[Actor("fleet board", 20, self._close_an_item)] * 2,
            Actor("fleet queue", 15, self._queue),
        ]

    def jobs(self) -> list[Actor]:
        def running(job: str) -> Actor:
            return Actor(f"job {job}", 30, lambda _: outcome(self._fleet.run("fleet", "job", job)))

        return [*map(running, [*JOBS, "review-sub"])]

    def _ask_and_answer(self, dice: Random) -> str:
        """Some are left to the models. An answer that has been heard is recorded as applied."""
        run, slug = self._fleet.run, dice.choice(self._fleet.slugs)
        question = (f"Which, number {next(self._numbers)}?", "--recommend", "This", "--task", slug)
        for_a_person = ["--irreversible"] * (dice.random() < 0.8)
        if (call := run("fleet", "blocked", "raise", *question, *for_a_person, "--json")).exit:
            return outcome(call)
        id_ = json.loads(call.stdout)["id"]
        if for_a_person:
            self._seen.wakes[mark := new_mark()] = False
            call = run("fleet", "blocked", "answer", id_, mark)
            self._seen.wakes[mark] = not call.exit
            if any(mark in self._fleet.told(life.sid) for life in self._fleet.running()):
                run("fleet", "blocked", "applied", id_, "--evidence", "It was heard")
        return outcome(call)

    def _review(self, dice: Random) -> str | None:
        if not (running := self._fleet.running()):
            return None
        pull, sid = self._app.pull(), dice.choice(running).sid
        call = self._fleet.run("fleet", "github", "review-sub", "add", pull.name, "--sid", sid)
        self._seen.wakes[f"{pull.url}#pullrequestreview-{pull.review()}"] = not call.exit
        return outcome(call)

    def _merge(self, dice: Random) -> str:
        pull, file = self._app.pull(), dice.choice(["ci.yml", "ci.yml", "docs.yml"])
        ending = dice.choice(["success", "success", "failure", "skipped", None])
        self._app.run(pull.sha, file, Tests=ending)
        self._app.main(dice.choice(["success", "failure"]))
        call = self._fleet.run("fleet", "github", "merge-evidence", pull.name, "--merge")
        self._seen.merges[pull.name] = ((file, ending) == ("ci.yml", "success"), bool(pull.merges))
        return outcome(call)

    def _close_an_item(self, dice: Random) -> str:
        pull, item = self._app.pull(), f"i{next(self._numbers) % ITEMS}"
        if not (
            call := self._fleet.run("fleet", "board", "updater", "plan", item, "--pr", pull.name)
        ).exit:
            self._seen.written.append(pull.name)
        pull.merge()
        line = dice.choice(
            ["finisher plan", "optimizer plan", "slacker plan", "cleaner plan --mode apply"]
        )
        self._fleet.run("fleet", "board", *line.split())
        return outcome(call)

    def _queue(self, dice: Random) -> str:
        key, line = f"job-{next(self._numbers)}", f'echo "$FLEET_KEY" >> {self._runs}'
        self._seen.runs[key] = 0
        return outcome(self._fleet.run("fleet", "queue", "add", "work", key, "--cmd", line))

    def catch_up(self) -> None:
        """Once the faults have stopped."""
        self._fleet.run("fleet", "github", "review-sub", "poll")
        self._fleet.run("fleet", "blocked", "sweep")

    def take_stock(self) -> None:
        """From the files and the stand-in, once nothing runs."""
        box, seen = self._fleet.box, self._seen
        board = tomllib.loads(box.run("git", "-C", self._board, "show", "main:plan.toml").stdout)
        seen.on_the_board = [name for item in board["item"] for name in item.get("prs", ())]
        seen.announced = re.findall(r"(\S+) is done", "\n".join(self._github.announcements))
        for key in self._runs.read_text().split() if self._runs.exists() else ():
            seen.runs[key] += 1
        waiting = "".join(path.read_text() for path in box.config.glob("jobs/nudge/mail/*.json"))
        log = "".join(path.read_text() for path in box.config.glob("jobs/review-sub/*.log*"))
        ended = [f"/pull/{number}#" for number in re.findall(r"ENDED \S+#(\d+)", log)]
        seen.excused = [x for x in seen.wakes if x in waiting or any(pull in x for pull in ended)]
