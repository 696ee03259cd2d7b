"""The watcher: how soon a wake arrives, and what it costs while nothing happens."""

import itertools
import random
import statistics
import threading
import time

import psutil

from benchmarks import fleets
from fleettools.rehearsal.stand_in import Reply
from tests.support import tour
from tests.support.box import Box, until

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
    for dummy, kind in zip(dummies, itertools.cycle(range(4))):
        (folder := box.project / dummy.sid).mkdir()
        dummy.update(messagingSocketPath=str(folder / "inbox"))
        conditions = [
            ("--file", folder / "never"),
            ("--pid", dummy.pid),
            ("--in", "9h"),
            ("--stale", folder, "--for", "9h"),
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


def measure(size):
    with Box() as box:
        box.cap(1000)
        box.ok("fleet", "up", "--statusline")
        account = tour.add_accounts(box)
        real, text = fleets.real_session(box)
        fleet = tour.Tour(box, account)
        box.ok("fleet", "down")
        others = fleets.Filler(box, real, text, account).fill(size, fleet)
        box.ok("fleet", "up")
        arm_all(box, others)
        found = {"From its start to its first delivery": f"{after_a_kill(box, real):.0f} ms"}
        for kind, (median, p95) in latency(box, real).items():
            found[f"From a {kind} to the request: median, p95"] = f"{median:.0f}, {p95:.0f} ms"
        megabytes, percent = at_rest(box)
    return found | {"Memory at rest": f"{megabytes:.0f} MB", "CPU at rest": f"{percent:.2f}%"}


def after_a_kill(box, session):
    """Milliseconds. A new watcher must first look at everything that is owed."""
    box.watcher.signal(9)
    until(lambda: not box.watcher)
    began = time.perf_counter()
    box.ok("msg", "--queue", session.sid, "after a kill")
    until(lambda: any("after a kill" in news for news in session.heard()), timeout=300)
    return 1000 * (time.perf_counter() - began)


def main():
    sizes = (fleets.USUAL, fleets.LARGE)
    usual, large = (measure(s._replace(megabytes=s.sessions * 3, largest=1, log=0)) for s in sizes)
    headings = " | ".join(f"{size.sessions} armed, {size.messages:,} messages" for size in sizes)
    print(f"| The watcher | {headings} |\n|---|--:|--:|")
    for name in usual:
        print(f"| {name} | {usual[name]} | {large[name]} |")


if __name__ == "__main__":
    main()
