"""ccswitch against its peers, and how soon a walled session works again."""

import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

from benchmarks import fleets
from benchmarks.timing import medians
from fleettools.core import programs
from tests.support.box import Box, until
from tests.support.dummies import asked, jsonl, said, tool_result

ROUNDS = 11
MEGABYTES = 300
CSWAP, CCUSAGE = "claude-swap==0.28.0", "ccusage@20.0.24"
TOTALS = {
    "input_tokens": "inputTokens",
    "output_tokens": "outputTokens",
    "cache_creation_input_tokens": "cacheCreationTokens",
    "cache_read_input_tokens": "cacheReadTokens",
}


def install_peers(folder):
    """claude-swap needs Python 3.12 or later, and ccusage needs npm."""
    newer = (x for x in ("python3.13", "python3.12") if programs.succeeds(x, "--version"))
    if not (python := sys.executable if sys.version_info >= (3, 12) else next(newer, None)):
        sys.exit("claude-swap needs a python3.12 or python3.13 on PATH")
    for command in (
        [python, "-m", "venv", folder],
        [f"{folder}/bin/pip", "install", CSWAP],
        ["npm", "install", "--prefix", folder, CCUSAGE],
    ):
        subprocess.run(command, check=True, capture_output=True)
    return f"{folder}/bin/cswap", f"{folder}/node_modules/.bin/ccusage"


def short_lines(chance):
    """Tool calls with results of a few KB, each answer in two blocks, over a month."""
    ago, lines = chance.uniform(0, 30 * 86400), [asked("begin")]
    for _ in range(100):
        ago -= chance.expovariate(1 / 40)
        id, tokens = f"msg_{uuid.uuid4().hex}", chance.randrange(1000, 200_000)
        lines += [
            said("word " * chance.randrange(100), tokens, id=id, ago=ago, requestId=id)
            for _ in range(2)
        ]
        lines.append(
            tool_result('a "line" of output\n' * int(chance.expovariate(1 / 150)), ago=ago)
        )
    return jsonl(*lines)


def usage(ccusage, shape):
    with Box() as box:
        box.env["PATH"] += f":{Path(shutil.which('node')).parent}"
        chance, (_, real) = random.Random(1), fleets.real_session(box)
        (folder := box.config / "projects/past").mkdir()
        for _ in range(MEGABYTES // 2):
            with (last := folder / f"{uuid.uuid4()}.jsonl").open("w") as file:
                while file.tell() < 1.8 * 2**20:
                    copy = real.replace("msg_", f"msg_{chance.getrandbits(32):x}")
                    file.write(copy if shape == "as captured" else short_lines(chance))
        ours = box.json("ccswitch", "usage")
        theirs = box.json(ccusage, "daily", "--offline")["totals"]
        assert ours["totals"] == {name: theirs[key] for name, key in TOTALS.items()}, theirs
        cache = box.config / "jobs/ccswitch/usage.cache"

        def grown():
            with last.open("a") as file:
                file.write(jsonl(said("one more")))
            box.ok("ccswitch", "usage")

        runs = {
            "theirs": lambda: box.ok(ccusage, "daily", "--offline"),
            "no cache": lambda: (cache.unlink(), box.ok("ccswitch", "usage")),
            "cached, one file grown": grown,
        }
        found = medians(runs, ROUNDS)
    for name in list(runs)[1:]:
        label = f"`usage`, {name}; {ours['answers']:,} answers {shape}"
        yield (
            label,
            found[name],
            "`ccusage daily --offline`",
            found["theirs"],
            0.5 if name == "no cache" else 0.17,
        )


def listing_and_walls(cswap):
    with Box() as box:
        box.cap(50)
        box.ok("fleet", "up", "--statusline")
        for name in "abcd":
            token = box.subscription(name, five_hour=0.5).token
            box.ok("ccswitch", "mint", name, "--stdin", stdin=token)
            box.ok("ccswitch", "preflight", name)
            box.ok(cswap, "add-token", "-", stdin=token)
        box.ok("ccswitch", "config", "auto_move", "true")
        session = box.start("timed", "--goal", "hello")
        shown = json.dumps(
            json.loads((box.config / f"jobs/statusline/{session.sid}.json").read_text())["payload"]
        )
        inside = {"CLAUDE_PID": str(session.pid)}
        runs = {
            "bare": lambda: box.ok(sys.executable, "-c", "pass"),
            "theirs": lambda: box.ok(cswap, "list", "--json"),
            "list --json": lambda: box.ok("ccswitch", "list", "--json"),
            "whoami": lambda: box.ok("ccswitch", "whoami", env=inside),
            "exec": lambda: box.ok("ccswitch", "exec", "--", "true"),
            "snapshot": lambda: box.ok("ccswitch", "snapshot"),
            "status line": lambda: box.ok(
                programs.ours("fleet-hook"), "statusline", stdin=shown, env=inside
            ),
        }
        found = medians(runs, ROUNDS)
        yield "`list --json`", found["list --json"], "`cswap list --json`", found["theirs"], 0.5
        for name in list(runs)[3:]:
            yield (
                f"`{name}`",
                found[name],
                "a bare interpreter",
                found["bare"],
                5 if name == "status line" else "",
            )
        box.set("ccswitch.debounce", "0s")
        for window in ("five_hour", "seven_day"):
            box.api.subscriptions[session.row()["account"]].used[window] = 1
            began, before = time.perf_counter(), len(session.heard())
            box.run("msg", "timed", "hello")
            until(lambda before=before: len(session.heard()) > before)
            session.reaches("idle")
            yield (
                f"From a {window} wall to a turn's end",
                1000 * (time.perf_counter() - began),
                "5 s",
                5000,
                1,
            )


def main():
    with tempfile.TemporaryDirectory() as folder:
        cswap, ccusage = install_peers(folder)
        rows = [
            *listing_and_walls(cswap),
            *usage(ccusage, "as captured"),
            *usage(ccusage, "in short lines"),
        ]
    print("| ccswitch | ms | Against | ms | Ratio | Goal, at most |\n|---|--:|---|--:|--:|--:|")
    for name, ours, peer, theirs, goal in rows:
        print(f"| {name} | {ours:.0f} | {peer} | {theirs:.0f} | {ours / theirs:.2f} | {goal} |")


if __name__ == "__main__":
    main()
