"""GitHub and boards, through the real gh and git, against the stand-in on loopback."""

import json
import random
import shutil
import sys
import time
from functools import partial

from benchmarks import timing
from fleettools.rehearsal.github.repository import moment
from tests.boards.conftest import Plans, items
from tests.support.box import Box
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


if __name__ == "__main__":
    main()
