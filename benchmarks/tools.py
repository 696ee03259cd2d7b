"""Whole-process times of every tool, as ratios within one run."""

import itertools
import json
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import fleets
from tests.support.box import ROOT, Box

ROUNDS = 11
PEER = "sessiontools==0.3.1"  # AGPL: it is only ever run, from an environment of its own
FLEETS = {"5 sessions": (5, 1), "100 sessions, one of 200 MB": (100, 200)}
GOALS = [
    ("session-cap check", "claude agents --json", 1),
    ("fleet status --json", "session list --fresh", 0.25),
    ("hook, nothing to do", "bare interpreter", 2.5),
    ("hook, a", "bare interpreter", 5),
    ("fleet systems", "bare interpreter", 20),
    ("slug-owner", "bare interpreter", 7),
    ("status line", "bare interpreter", 5),
]


def install_peer(folder):
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([f"{folder}/bin/pip", "install", "-q", PEER], check=True, capture_output=True)
    return f"{folder}/bin/session"


def cases(box, peer, real, largest, held):
    """Each name, with a function that runs it once."""

    def line(text, folder=box.bin):
        tool, *arguments = shlex.split(text)
        return lambda: box.ok(Path(folder, tool), *arguments)

    settings = json.loads((box.config / "settings.json").read_text())
    wired = settings["hooks"]["Stop"][0]["hooks"][0]["command"]

    def hook(pid, sid, windows):
        window = itertools.cycle(windows)
        return lambda: box.ok(
            *("/bin/sh", "-c", wired),
            stdin=fleets.stop_payload(
                box, sid, context_window={"context_window_size": next(window)}
            ),
            env={"CLAUDE_PID": str(pid)},
        )

    def gated():
        """Each stop finds progress made, so it is blocked."""
        (queue := box.project / "queue").mkdir()
        box.ok("drive-gate", "arm", "--queue", queue, "--sid", held.sid)
        stop, names = hook(held.pid, held.sid, [1]), [queue / str(n) for n in range(ROUNDS + 1)]
        for name in names:
            name.touch()

        def run():
            names.pop().unlink()
            assert "block" in stop()

        return run

    def guard(tool, given):
        payload = fleets.stop_payload(
            box, held.sid, hook_event_name="PreToolUse", tool_name=tool, tool_input=given
        )

        def run():
            assert "deny" in box.ok("/bin/sh", "-c", wired, stdin=payload, env=held.env)

        return run

    box.set("boards.known", "board")
    box.ok("operator-here", "held", env=held.env)
    box.ok("row-fence", "assign", "--board", "board", "--item", "A", env=held.env)
    box.ok("fleet", "write-guard", "on", box.project, env=held.env)
    lane = box.ok("lane-scratch", "A", env=held.env)
    # Its only match is its first line. The first look reads it all, and is not timed.
    with (log := box.home / "large.log").open("w") as file:
        file.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} backup OK\n")
        file.writelines(["2030-01-01 00:00:00 some line of a log\n" * 26_886] * 1024)
    signal = f'type = "log-match-age", path = "{log}", pattern = "backup OK", stale_after = "1d"'
    (box.config / "systems.toml").write_text(f'[[system]]\nid = "b"\nsignals = [{{ {signal} }}]')
    box.ok("fleet", "systems")
    shown = json.dumps({"session_id": largest.sid, "context_window": {"context_window_size": 1}})
    status_line = settings["statusLine"]["command"]
    sid = largest.sid
    return {
        "bare interpreter": line(f"{sys.executable} -c pass"),
        "claude agents --json": line("claude agents --json"),
        "session list --fresh": line(f"{peer} list --fresh"),
        "hook, nothing to do": hook(largest.pid, sid, [1]),
        "hook, a record to write": hook(real.pid, real.sid, [1, 2]),
        "hook, a gate that blocks": gated(),
        "hook, a write-guard that refuses": guard("Write", {"file_path": "x"}),
        "hook, a lane guard that refuses": guard("Bash", {"command": f"ls > {lane}/../../x"}),
        "slug-owner": lambda: box.ok("slug-owner", "held", env=held.env),
        "slug-owner, not mine": lambda: box.fails(9, "slug-owner", "held", env=largest.env),
        "row-fence gate": line(f"row-fence gate --board board --item A --sid {held.sid}"),
        "lane-scratch": lambda: box.ok("lane-scratch", "A", env=held.env),
        "loop-doctor --check": line("loop-doctor --check"),
        "fleet systems, with a 1 GB log": line("fleet systems"),
        "fleet top --json": line("fleet top --json"),
        "fleet-bake tick": line("fleet-bake tick"),
        "fleet-deploy": line("fleet-deploy"),
        "status line": lambda: box.ok("/bin/sh", "-c", status_line, stdin=shown),
        "session-cap check": line("session-cap check"),
        "session-cap check, from bin/": line("session-cap check", ROOT / "bin"),
        "fleet status --json": line("fleet status --json"),
        "fleet status --json, from bin/": line("fleet status --json", ROOT / "bin"),
        "fleet status": line("fleet status"),
        "fleet status --ended": line("fleet status --ended"),
        "session-pulse": line("session-pulse"),
        "session-pulse UUID": line(f"session-pulse {sid}"),
        "session-id": lambda: box.ok("session-id", env={"CLAUDE_PID": str(largest.pid)}),
        "find-pane": line(f"find-pane {sid}"),
        "fleet ctx": line(f"fleet ctx {sid}"),
        "fleet last": line(f"fleet last {sid}"),
        "fleet wait": line(f"fleet wait {sid}"),
        "fleet attach --next -n": line("fleet attach --next -n"),
        "fleet config": line("fleet config"),
        "fleet task done": line("fleet task done real"),
        "host-headroom": line("host-headroom"),
        "session-pulse --snapshot": line("session-pulse --snapshot"),
        "fleet-stability": line("fleet-stability"),
        "session-cap expire -n": line("session-cap expire -n"),
        "session-cap reap": line("session-cap reap"),
        "session-cap orphans": line("session-cap orphans"),
        "session-cap pin": line(f"session-cap pin {sid}"),
        "fleet restore -n": line("fleet restore -n"),
        "fleet alert TEXT": line("fleet alert hello"),
        "nudge --in": line(f"nudge --sid {held.sid} --in 9h later"),
        "nudge --list": line("nudge --list"),
        "msg --queue": line(f"msg --queue {held.sid} hello"),
        "drive-gate status": line("drive-gate status"),
        "watcher-doctor": line("watcher-doctor"),
        "fleet contact-check": line(f"fleet contact-check {sid}"),
        "fleet keep-alive -n": line("fleet keep-alive -n"),
        "fleet up, again": line("fleet up"),
    }


def life_cycle(box):
    """These drive a real session, so Claude Code's own time is in them."""
    return {
        "start-operator --goal": lambda: box.ok("start-operator", "timed", "--goal", "hello"),
        "msg --wait": lambda: box.ok("msg", "timed", "hello", "--wait"),
        "session-exit": lambda: box.ok("session-exit", "timed"),
        "session-resume": lambda: box.ok("session-resume", "timed"),
    }


def medians(runs, rounds, between=lambda: None, after=lambda: None):
    """Milliseconds. The cases take turns, so that a slow spell falls on all of them alike."""
    times = {name: [] for name in runs}
    for _ in range(rounds):
        for name, run in runs.items():
            began = time.perf_counter()
            run()
            times[name].append(1000 * (time.perf_counter() - began))
            between()
        after()
    return {name: statistics.median(each) for name, each in times.items()}


def measure(peer, count, largest_mb):
    with Box() as box:
        box.cap(1000)
        box.ok("fleet", "up", "--statusline")
        real, text = fleets.real_session(box)
        largest, _, held, *_ = fleets.populate(box, real, text, count - 1, largest_mb)
        for listing in ("claude agents --json", f"{peer} list --fresh --json"):
            assert box.ok(*listing.split()).count('"pid"') == count, f"{listing} misses sessions"
        return medians(cases(box, peer, real, largest, held), ROUNDS) | medians(
            life_cycle(box),
            rounds=3,
            between=lambda: box.run("fleet", "wait", "timed"),
            after=lambda: box.ok("session-exit", "timed"),
        )


def main():
    with tempfile.TemporaryDirectory() as folder:
        peer = install_peer(folder)
        results = {label: measure(peer, *size) for label, size in FLEETS.items()}
    small, large = results.values()
    print(f"| Median ms (× a bare interpreter) | {' | '.join(results)} |\n|---|--:|--:|")
    for name in large:
        cells = (f"{r[name]:.0f} ({r[name] / r['bare interpreter']:.1f}×)" for r in (small, large))
        print(f"| `{name}` | {' | '.join(cells)} |")
    print("\n| With 100 sessions | Against | Ratio | Goal |\n|---|---|--:|--:|")
    for ours, theirs, goal in GOALS:
        for name in (name for name in large if name.startswith(ours)):
            print(f"| `{name}` | `{theirs}` | {large[name] / large[theirs]:.2f} | {goal} at most |")


if __name__ == "__main__":
    main()
