"""Timing whole processes, and weighing them."""

import os
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager

# A child's peak starts at its parent's size, so a small parent must stand in between.
_WEIGH = (
    "import os, sys; pid = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ);"
    " print('\\n', os.wait4(pid, 0)[2].ru_maxrss)"
)


def times(runs, rounds, before=lambda name: None):
    """Milliseconds. The cases take turns, so that a slow spell falls on all of them alike."""
    found = {name: [] for name in runs}
    for _ in range(rounds):
        for name, run in runs.items():
            before(name)
            began = time.perf_counter()
            run()
            found[name].append(1000 * (time.perf_counter() - began))
    return found


def medians(*arguments, **options):
    return {name: statistics.median(each) for name, each in times(*arguments, **options).items()}


def peak_megabytes(box, step):
    step.prepare()
    done = step._replace(words=[sys.executable, "-ISc", _WEIGH, *step.words]).run(box)
    return int(done.stdout.split()[-1]) / (2**20 if sys.platform == "darwin" else 2**10)


@contextmanager
def saturated():
    """Two busy processes for each core, each in a session of its own as a build would be."""
    spin = [sys.executable, "-c", "while True: pass"]
    busy = [subprocess.Popen(spin, start_new_session=True) for _ in range(2 * os.cpu_count())]
    try:
        yield
    finally:
        for each in busy:
            each.kill()
            each.wait()
