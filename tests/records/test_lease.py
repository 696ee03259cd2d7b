import subprocess
import time

import pytest

from fleettools.core import process
from fleettools.records import lease


def grant(key, holder=None, seconds=60):
    with lease.store_for("things").edit() as book:
        return book.grant(key, holder or process.me().identity, seconds)


def held():
    return [each.key for each in lease.store_for("things").read().held()]


def test_a_key_has_one_holder_and_the_loser_learns_who():
    winner = grant("a")
    with pytest.raises(lease.Taken, match=str(winner.holder.pid)):
        grant("a")
    assert held() == ["a"]


def test_a_lease_ends_with_its_holder_or_its_time():
    child = subprocess.Popen(["sleep", "60"])
    grant("dies", process.find(child.pid).identity)
    grant("expires", seconds=0)
    assert held() == ["dies"]
    child.kill()
    child.wait()
    assert held() == []


def test_a_stale_holder_cannot_release_its_successor():
    stale, current = grant("a", seconds=0), grant("a")
    assert current.generation > stale.generation
    with lease.store_for("things").edit() as book:
        book.release(stale)
    assert held() == ["a"]
    with lease.store_for("things").edit() as book:
        book.release(current)
    assert grant("a").generation > current.generation


@pytest.mark.parametrize("jump", [-259_200, 259_200])
def test_setting_the_clock_neither_ends_nor_prolongs_the_lease_of_a_process(monkeypatch, jump):
    with monkeypatch.context() as wrong:
        wrong.setattr(time, "time", lambda: time.time_ns() / 1e9 + jump)
        grant("starting")
        grant("ran out", seconds=0)
    assert held() == ["starting"]


def test_a_lease_that_was_stored_with_a_time_of_day_still_ends_then():
    with lease.store_for("things").edit() as book:
        for key, left in (("running", 60), ("over", -60)):
            book.leases[key] = lease.Lease(key, process.me().identity, 1, time.time() + left)
    assert held() == ["running"]
