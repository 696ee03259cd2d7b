"""The watcher: how soon a wake arrives, and what it costs while nothing happens."""

import itertools
import random
import statistics
import threading
import time

import psutil

from benchmarks import fleets
from fleettools.rehearsal.stand_in import Reply
from tests.support.box import Box

WAKES = 20
QUIET_FOR = 60


def latency(box, session):
    """Milliseconds from each kind of condition to the session's request: median and p95."""
    arrived, chance = threading.Event(), random.Random(1)
    box.api.script("timed wake", lambda _: arrived.set() or Reply("ok"))

    def file(n):
        path = box.project / f"flag-{n}"
        return ("--file", path), path.touch

    def pid(_):
        child = box.spawn("sleep", "600")
        return ("--pid", child.pid), child.kill

    def clock(_):
        at = time.time() + 1.5
        written = time.strftime("%Y-%m-%dT%H:%M:%S", time.localtime(at)) + f"{at % 1:.3f}"[1:]
        return ("--at", written), lambda: time.sleep(max(0, at - time.time()))

    found = {}
    for kind in (file, pid, clock):
        times = []
        for n in range(WAKES):
            condition, make_true = kind(n)
            arrived.clear()
            box.ok("nudge", "--sid", session.sid, *condition, "timed wake")
            time.sleep(chance.uniform(0.8, 1.2))  # out of step with the watcher's own ticks
            make_true()
            began = time.perf_counter()
            assert arrived.wait(30)
            times.append(1000 * (time.perf_counter() - began))
            time.sleep(1.2)  # within the inbox's own rate limit
        found[kind.__name__] = statistics.median(times), statistics.quantiles(times, n=20)[-1]
    return found


def arm_all(box, dummies):
    for dummy, kind in zip(dummies, itertools.cycle(range(5))):
        (folder := box.project / dummy.sid).mkdir()
        dummy.update(status="idle", messagingSocketPath=str(folder / "inbox"))
        conditions = [
            ("--file", folder / "never"),
            ("--pid", dummy.pid),
            ("--in", "9h"),
            ("--stale", folder, "--for", "9h"),
            (),
        ]
        box.ok("nudge", "--sid", dummy.sid, *conditions[kind], "not timed")


def at_rest(box):
    """Its megabytes, and its percentage of a core."""
    watcher = psutil.Process(box.watcher.pid)
    time.sleep(2)
    before = sum(watcher.cpu_times()[:2])
    time.sleep(QUIET_FOR)
    return watcher.memory_info().rss / 2**20, 100 * (
        sum(watcher.cpu_times()[:2]) - before
    ) / QUIET_FOR


def main():
    with Box() as box:
        box.cap(1000)
        box.ok("fleet", "up")
        real, text = fleets.real_session(box)
        arm_all(box, fleets.populate(box, real, text, 100, 1))
        delays = latency(box, real)
        megabytes, percent = at_rest(box)
    print("| With 100 sessions armed | Measured | Goal |\n|---|--:|--:|")
    for kind, (median, p95) in delays.items():
        print(
            f"| From a {kind} to the request: median, p95 | {median:.0f}, {p95:.0f} ms | p95 500 |"
        )
    print(f"| Memory at rest | {megabytes:.0f} MB | 50 |\n| CPU at rest | {percent:.2f}% | 0.5 |")


if __name__ == "__main__":
    main()
