"""Whole-process times of every command, hook and page, as ratios within one run."""

import json
import subprocess
import sys
import tempfile
import urllib.request
from functools import partial
from pathlib import Path
from time import sleep

from benchmarks import fleets, timing
from fleettools.cli import TOOLS
from fleettools.dashboards.web import FRESH_FOR
from tests.support import tour
from tests.support.box import ROOT, Box
from tests.support.tour import Step

ROUNDS = 5
PEER = "sessiontools==0.3.1"  # AGPL: it is only ever run, from an environment of its own
BARE, AGENTS, LISTING = "a bare interpreter", "claude agents --json", "session list --fresh"
GOALS = {
    "session-cap check": (AGENTS, 1),
    "fleet status --json": (LISTING, 0.25),
    "hook: a stop with none": (BARE, 2.5),
    "hook: a tool call passes": (BARE, 2.5),
    "hook: a stop with news": (BARE, 5),
    "hook: a session starts": (BARE, 5),
    "hook: a session ends": (BARE, 5),
    "hook: a gate blocks": (BARE, 5),
    "hook: a write-guard refuses": (BARE, 5),
    "hook: a lane guard refuses": (BARE, 5),
    "status line, with a new reading": (BARE, 5),
    "slug-owner held": (BARE, 7),
    "fleet systems": (BARE, 20),
}


def install(folder, *wanted):
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    # pipx leaves setuptools out too. Its .pth file slows every start.
    for arguments in (["uninstall", "--yes", "setuptools"], ["install", *wanted]):
        subprocess.run([folder / "bin/pip", *arguments], check=True, capture_output=True)
    return folder / "bin"


class Bench:
    """One fleet, and what is measured on it: each column has a figure for each case."""

    def __init__(self, box, size, peer):
        self.box = box
        box.cap(1000)
        box.ok("fleet", "up", "--statusline")
        account = tour.add_accounts(box)
        real, text = fleets.real_session(box)
        self.tour = tour.Tour(box, account)
        box.ok("fleet", "down")  # no watcher sees the fleet half made
        fleets.Filler(box, real, text, account).fill(size, self.tour)
        self.peers = {
            BARE: Step([sys.executable, "-c", "pass"]),
            AGENTS: Step(AGENTS.split()),
            LISTING: Step([peer / "session", "list", "--fresh"]),
        }
        for name in (AGENTS, LISTING):
            listed = box.ok(*self.peers[name].words, *["--json"] * (name is LISTING))
            assert listed.count('"pid"') == size.sessions, f"{name} misses sessions"

    def use(self, folder):
        """From now on, the tools in this folder. Their first round fills caches, and is untimed."""
        self.box.ok("fleet", "down")
        for name in TOOLS:
            (self.box.bin / name).unlink()
            (self.box.bin / name).symlink_to(folder / name)
        self.box.ok("fleet", "up", "--statusline")
        self.steps = self.peers | self.tour.steps()
        self.timed(timing.times, 1)

    def timed(self, how, rounds):
        runs = {name: partial(self._run, step) for name, step in self.steps.items()}
        return how(runs, rounds, before=lambda name: self.steps[name].prepare())

    def _run(self, step):
        step.check(step.run(self.box))

    def medians(self):
        return self.timed(timing.medians, ROUNDS) | self._pages() | self._life_cycle()

    def slowest_when_saturated(self):
        with timing.saturated():
            return {name: max(each) for name, each in self.timed(timing.times, 2).items()}

    def megabytes(self):
        return {name: timing.peak_megabytes(self.box, step) for name, step in self.steps.items()}

    def _pages(self):
        with self.box.spawn("fleet", "web", "--json") as server:
            url = json.loads(server.stdout.readline())["url"]
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            runs = {
                "fleet web: its page": lambda: direct.open(url).read(),
                "fleet web: a fresh view": lambda: direct.open(url.replace("/?", "/view?")).read(),
            }
            found = timing.medians(runs, ROUNDS, before=lambda _: sleep(FRESH_FOR * 0.6))
            server.terminate()
        return found

    def _life_cycle(self):
        """These drive a real session, so Claude Code's own time is in them."""
        lines = (
            "start-operator timed --goal hello",
            "msg timed hello --wait",
            "fleet restart timed",
            "session-exit timed",
            "session-resume timed",
            "fleet finish timed",
        )
        runs = {line: partial(self.box.ok, *line.split()) for line in lines}
        return timing.medians(runs, 3, before=lambda _: self.box.run("fleet", "wait", "timed"))


def measure(folder):
    peer = install(folder / "peer", PEER)
    installed = install(folder / "ours", "--constraint", ROOT / "requirements.lock", ROOT)
    columns = {}
    for size in (fleets.SMALL, fleets.USUAL, fleets.LARGE):
        with Box() as box:
            bench = Bench(box, size, peer)
            if size is not fleets.USUAL:
                bench.use(ROOT / "bin")
                columns[f"{size.sessions}, `bin/`"] = bench.medians()
            bench.use(installed)
            columns[str(size.sessions)] = bench.medians()
            if size is fleets.LARGE:
                return columns, bench.slowest_when_saturated(), bench.megabytes()
    raise AssertionError("the large fleet is the last")


def main():
    with tempfile.TemporaryDirectory() as folder:
        columns, saturated, megabytes = measure(Path(folder))
    columns = dict(sorted(columns.items(), key=lambda pair: (int(pair[0].split(",")[0]), pair[0])))
    headings, rule = " | ".join(columns), "--:|" * len(columns)
    print(f"| Ratio, by sessions | Against | Goal | {headings} |\n|---|---|--:|{rule}")
    for ours, (theirs, goal) in GOALS.items():
        ratios = (each[ours] / each[theirs] for each in columns.values())
        cells = " | ".join(f"{ratio:.{2 if ratio < 1 else 1}f}" for ratio in ratios)
        print(f"| `{ours}` | `{theirs}` | {goal} | {cells} |")
    print(f"\n| Milliseconds, by sessions | {headings} | Saturated | MB |\n|---|{rule}--:|--:|")
    for name in next(iter(columns.values())):
        figures = (each.get(name) for each in (*columns.values(), saturated, megabytes))
        print(f"| `{name}` | {' | '.join(f'{x:.0f}' if x else '' for x in figures)} |")


if __name__ == "__main__":
    main()
