import os
import subprocess
import sys

import msgspec
import psutil
import pytest

from fleettools.core import process
from tests.support.box import stopped, until

READERS = [process.from_psutil, *([process.from_proc] if sys.platform == "linux" else [])]


@pytest.mark.parametrize("find", READERS)
def test_each_platforms_reader_follows_a_process_to_its_end(find):
    child = subprocess.Popen(["sleep", "60"])
    found = find(child.pid)
    assert (found.parent, found.suspended) == (os.getpid(), False)
    assert found.started_at == pytest.approx(psutil.Process(child.pid).create_time(), abs=2)
    assert until(lambda: find(child.pid).memory) > 0
    with stopped(child.pid):
        until(lambda: find(child.pid).suspended)
    child.kill()
    until(lambda: psutil.Process(child.pid).status() == psutil.STATUS_ZOMBIE)
    assert find(child.pid) is None
    child.wait()
    assert find(child.pid) is None


def test_the_same_pid_with_another_start_or_boot_is_another_process():
    me = process.me().identity
    assert me.alive()
    assert not msgspec.structs.replace(me, start="1").alive()
    assert not msgspec.structs.replace(me, boot="the one before").alive()


def test_a_process_has_the_same_place_in_the_order_of_births_at_every_reading():
    assert len({process.find(os.getpid()).birth_order for _ in range(100)}) == 1
    assert process.find(os.getppid()).birth_order < process.find(os.getpid()).birth_order
