import json
import signal
import time
from pathlib import Path

from fleettools.rehearsal.soak.wall_clock import WallClock
from tests.rehearsal.test_rehearsals import left_running, sandbox_of
from tests.support.box import until

SMALL = ("--seed", "1", "--sessions", "3", "--cap", "2")


def test_a_short_soak_tries_everything_and_finds_nothing_broken(bare_box):
    answer = bare_box.json("fleet", "soak", *SMALL, "--for", "3s", "--keep")
    assert all(each["checked"] and not each["broken"] for each in answer["invariants"])
    assert all(counts["ok"] for counts in (answer["actions"] | answer["faults"]).values())
    evidence = Path(answer["evidence"])
    recalls = json.loads((evidence / "ledger.json").read_text())["recalls"]
    assert recalls.keys() == {path.stem for path in evidence.glob("projects/*/*.jsonl")}
    assert bare_box.api.requests() == bare_box.sessions() == []


def test_an_interrupted_soak_leaves_nothing(bare_box):
    runner = bare_box.spawn("fleet", "soak", *SMALL)
    root = sandbox_of(runner)
    runner.send_signal(signal.SIGTERM)
    assert runner.wait() == 130
    assert (root.exists(), left_running(root)) == (False, [])


def test_a_cap_that_could_never_be_reached_is_wrong_usage(bare_box):
    assert "--cap" in bare_box.fails(64, "fleet", "soak", "--sessions", "2", "--cap", "2")


def test_the_clock_jumps_for_the_tools_and_for_a_watcher_that_already_runs(bare_box):
    clock, began = WallClock(bare_box), time.time()
    bare_box.ok("fleet", "up")
    session = bare_box.start("one")
    bare_box.ok("nudge", "--sid", "one", "--in", "2h", "the alarm")
    until(lambda: bare_box.watcher)
    assert clock.true_since(began)
    clock.set(3 * 3600)
    session.hears("the alarm")
    for wrong_by in (86400, -86400):
        clock.set(wrong_by)
        assert began < bare_box.json("host-headroom")["at"] - wrong_by < time.time()
    clock.set(0)
    assert not clock.true_since(began)
