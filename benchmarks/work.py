"""What the tour does not size: boards, pull requests, blocks, other agents, and other hosts."""

import itertools
import json
import os
import random
import shutil
import statistics
import sys
import threading
import time
from functools import partial

from benchmarks import timing
from fleettools.rehearsal.github.repository import moment
from fleettools.rehearsal.stand_in import Reply
from tests.agents.test_contract import SHELLS, Agent
from tests.boards.conftest import Plans, items
from tests.hosts.network import Network
from tests.support.box import Box, until
from tests.support.dummies import Dummy
from tests.support.github import GitHub

ROUNDS = 5
BARE, ONE_REQUEST = "a bare interpreter", "one gh api"
SUBSCRIPTIONS = 100


def board(app, size):
    """A third has merged, a third is in review, and one in ten names no path."""
    chance, rows = random.Random(size), []
    for n in range(size):
        folders = (
            f"src/{chance.randrange(40)}/{chance.randrange(30)}" for _ in range(n % 10 and 2)
        )
        row = f"T{n}; title = 'The work of item {n}'; paths = {list(folders)}"
        row += f"; depends_on = ['T{chance.randrange(n)}']" if n % 4 == 1 else ""
        if n % 3:
            pull = app.pull()
            if n % 3 == 1:
                pull.merge()
            pull.change(updated_at=moment(3600 * (size - n)))
            row += f"; prs = [{pull.fields['number']}]"
        rows.append(row)
    return items(*rows)


def measure(size):
    """`size` is the items on the board. A tenth as many checks are on the pull request."""
    with Box() as box, GitHub(box) as github:
        app, plans = github.app, Plans(box)
        plans.publish(board(app, size))
        (box.project / "old.toml").write_bytes(plans.content())
        app.required, pull = {"Job0": None}, app.pull()
        for workflow in range(3):
            app.run(
                pull.sha, f"{workflow}.yml", **{f"Job{n}": "success" for n in range(size // 30)}
            )
        app.job(app.main("success"), "Gate", "success", log="decided")
        box.set("github.repos", "acme/app")
        box.set("github.gates", '[{"repo": "acme/app", "workflow": "ci.yml", "line": "decided"}]')
        box.set("alerts.urls", "json://127.0.0.1:1/unused")
        lines = {
            f"github merged {app.pulls[1].name}": 0,
            f"github merge-evidence {pull.name}": 0,
            f"github ci-wait {pull.name} --every 0": 0,
            "github red-main": 0,
            "github gate-watch": 0,
            "board finisher launch": 1,
            "board optimizer launch": 0,
            "board refresh-tracker launch": 0,
            "board slacker launch": 0,
            "board cleaner launch --mode plan": 0,
            "board replay-authored launch old.toml": 0,
            "board driver-setup launch": 0,
        }
        runs = {
            BARE: partial(box.ok, sys.executable, "-c", "pass"),
            ONE_REQUEST: partial(box.ok, "gh", "api", "repos/acme/app"),
        }
        for line, code in lines.items():
            runs[" ".join(line.split()[:2])] = partial(box.fails, code, "fleet", *line.split())
        unnamed = iter(range(0, size, 3))
        runs["board updater"] = lambda: box.ok(
            "fleet", "board", "updater", "launch", f"T{next(unnamed)}", "--pr", pull.name
        )
        runs[cold := "board finisher, the first time"] = runs["board finisher"]

        def forget(name):
            if name == cold:
                shutil.rmtree(box.config / "jobs/github")

        timing.times(runs, 1, forget)  # the stand-in validates each reply once
        return timing.medians(runs, ROUNDS, forget)


def quiet_hour():
    """The requests in an hour, and those of them that GitHub would count."""
    with Box() as box, GitHub(box) as github:
        box.set("github.poll_every", "1h")
        session = Dummy(box, status="busy", messagingSocketPath="unused")
        for _ in range(SUBSCRIPTIONS):
            github.app.run((pull := github.app.pull()).sha, Tests="success")
            box.ok("fleet", "github", "review-sub", "add", pull.name, env=session.env)
        box.ok("fleet", "github", "review-sub", "poll")
        github.asked.clear()
        began = time.perf_counter()
        for _ in range(120):  # every record is made 30 seconds older before each
            for path in box.config.glob("jobs/review-sub/subscriptions/*.json"):
                record = json.loads(path.read_text())
                record["changed_at"] = 0
                record["seen"]["at"] -= 30
                path.write_text(json.dumps(record))
            box.ok("fleet", "github", "review-sub", "poll")
        counted = sum(status != 304 for _, status in github.asked)
        return len(github.asked), counted, time.perf_counter() - began


def timed(call):
    began = time.perf_counter()
    call()
    return 1000 * (time.perf_counter() - began)


def answers():
    """From the start of `fleet blocked answer` to the woken session's request."""
    with Box() as box:
        box.ok("fleet", "up")
        box.start("one", "--goal", "hello")
        arrived, found = threading.Event(), []
        box.api.script("who answered", lambda _: arrived.set() or Reply("ok"))
        for number in range(2 * ROUNDS):
            ask = ("raise", f"Which, {number}?", "--recommend", "This", "--task", "one")
            answer = ("answer", box.json("fleet", "blocked", *ask)["id"], "That")
            found.append(timed(lambda: (box.ok("fleet", "blocked", *answer), arrived.wait(30))))  # noqa: B023
            arrived.clear()
            box.ok("fleet", "wait", "one")
        return {"From `fleet blocked answer` to the request": statistics.median(found)}


def of_an_agent(name):
    with Box() as box:
        box.cap(50)
        box.ok("fleet", "up")
        agent, slugs = Agent(box, name), (f"s{number}" for number in itertools.count())
        agent.start("one", "hello")
        lines = ("fleet status", "msg one hello --wait", "session-exit one", "session-resume one")
        runs = {line: partial(box.ok, *line.split()) for line in lines}
        found = timing.medians(runs, ROUNDS)
        return found | timing.medians({"start-operator": lambda: agent.start(next(slugs), "hi")}, 3)


def across_hosts():
    with Network(3) as network:
        here, *others = machines = network.machines
        urls, session = [each.serve_etcd(machines) for each in machines], Dummy(here)
        for each in others:
            each.serve_ssh(here)
        here.set("boards.known", "b")
        item = "--board b --item A"
        lines = (
            "operator-here one",
            "slug-owner one",
            *(f"row-fence {x} {item}" for x in ("assign", "gate", "release")),
        )
        runs = {
            line.removesuffix(f" {item}"): partial(here.ok, *line.split(), env=session.env)
            for line in lines
        }
        found = {f"`{name}`, in files": ms for name, ms in timing.medians(runs, ROUNDS).items()}
        here.configure(etcd=urls, ssh=[each.name for each in others])
        until(lambda: not here.run("fleet", "hosts", "renew").returncode)
        found |= {f"`{name}`, on etcd": ms for name, ms in timing.medians(runs, ROUNDS).items()}
        lines = ("ssh host2 true", "fleet status --all-hosts", "fleet hosts renew")
        return found | timing.medians(
            {f"`{x}`": partial(here.ok, *x.split()) for x in lines}, ROUNDS
        )


def main():
    small, large = measure(30), measure(3000)
    print("| `fleet` | 30 items, ms | Of one `gh api` | 3,000 items, ms | Of one `gh api` |")
    print("|---|--:|--:|--:|--:|")
    for name in small:
        cells = (
            f"{each[name]:.0f} | {each[name] / each[ONE_REQUEST]:.1f}" for each in (small, large)
        )
        print(f"| {name} | {' | '.join(cells)} |")
    asked, counted, seconds = quiet_hour()
    print(f"\n{SUBSCRIPTIONS} quiet subscriptions, for an hour:", end=" ")
    print(f"{asked:,} requests, {counted} counted, {seconds:.0f} s")
    by_agent = {name: of_an_agent(name) for name in SHELLS}
    print(f"\n| Milliseconds | {' | '.join(by_agent)} |\n|---|{'--:|' * len(by_agent)}")
    for line in by_agent["claude"]:
        print(f"| `{line}` | {' | '.join(f'{each[line]:.0f}' for each in by_agent.values())} |")
    print("\n| | ms |\n|---|--:|")
    for name, ms in (answers() | (across_hosts() if os.getuid() == 0 else {})).items():
        print(f"| {name} | {ms:.0f} |")


if __name__ == "__main__":
    main()
