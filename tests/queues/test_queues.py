import sys
import time
from datetime import datetime

import pytest

from fleettools.core import process
from fleettools.queues import rule
from fleettools.queues.record import Job, Outcome
from fleettools.rehearsal.stand_in import Reply
from tests.support.box import until

ALONE = "mkdir busy || touch clash; echo $FLEET_KEY >> ran; sleep 0.1; rmdir busy"
HANGS = "echo $$ > pid; exec sleep 600"


def test_jobs_run_one_at_a_time_and_once_for_each_key(bare_box, queues):
    adding = [bare_box.spawn("fleet", "queue", "add", "q", k, "--cmd", ALONE) for k in "abcabc"]
    assert [each.wait() for each in adding] == [0] * 6
    assert [queues.verdict("q", key)["verdict"] for key in "abc"] == ["ok"] * 3
    assert queues.add("q", "a", "--cmd", ALONE)["added"] is False
    assert sorted((bare_box.project / "ran").read_text().split()) == ["a", "b", "c"]
    assert not (bare_box.project / "clash").exists()
    assert "idle: it is empty" in bare_box.ok("fleet", "queue", "tick")
    began = time.time()
    queues.add("q", "a", "--cmd", "echo again", "--again")
    queues.verdict("q", "a", after=began)
    assert (bare_box.config / "jobs/queues/q/output/a.txt").read_text() == "again\n"


def test_a_runner_that_is_killed_takes_its_command_along_and_the_next_job_runs(bare_box, queues):
    queues.add("q", "a", "--cmd", HANGS), queues.add("q", "b", "--cmd", "true")
    command = int(until(lambda: (p := bare_box.project / "pid").exists() and p.read_text()))
    process.Identity(**queues.record("q")["run"]["runner"]).signal(9)
    until(lambda: not process.find(command))
    bare_box.ok("fleet", "queue", "tick")
    assert [queues.verdict("q", key)["verdict"] for key in "ab"] == ["died", "ok"]
    assert "a is not ok (died)" in bare_box.ok("fleet", "alert")


@pytest.mark.parametrize(("field", "value"), [("marker", "another"), ("start", "1")])
def test_a_run_is_alive_only_if_its_pid_start_and_marker_agree(bare_box, queues, field, value):
    queues.add("q", "a", "--cmd", HANGS)
    until((bare_box.project / "pid").exists)
    assert queues.state("q") == "running"
    with bare_box.editing("queues/q/queue.json") as queue:
        (queue["run"] if field == "marker" else queue["run"]["runner"])[field] = value
    assert "has died" in bare_box.ok("fleet", "queue", "status")


def test_quick_failures_in_a_row_open_the_breaker_until_it_is_reset(bare_box, queues):
    bare_box.ok("fleet", "freeze")
    for key, line in zip("abcdefg", "false false true false false false true".split(), strict=True):
        queues.add("q", key, "--cmd", line)
    assert "frozen" in bare_box.ok("fleet", "queue", "tick")
    bare_box.ok("fleet", "thaw"), bare_box.ok("fleet", "queue", "tick")
    queues.verdict("q", "f")
    bare_box.ok("fleet", "queue", "tick")
    assert bare_box.json("fleet", "queue", "status", code=1)["queues"][0]["keys"] == ["g"]
    assert "The queue q has stopped" in bare_box.ok("fleet", "alert")
    assert bare_box.json("fleet", "top")["queues"][0]["state"] == "breaker open"
    bare_box.ok("fleet", "queue", "reset", "q")
    assert queues.verdict("q", "g")["verdict"] == "ok"


def test_only_a_complete_run_moves_the_checkpoint(bare_box, queues):
    line = 'echo "x$FLEET_CHECKPOINT" > "$FLEET_NEXT_CHECKPOINT"; {}'.format
    found = []
    for ending in ("true", "false", "sleep 60", "true"):
        began = time.time()
        limit = "1s" if "sleep" in ending else "1h"
        queues.add("q", "a", "--again", "--timeout", limit, "--cmd", line(ending))
        found.append(tuple(map(queues.verdict("q", "a", began).get, ("verdict", "checkpoint"))))
    assert found == [("ok", "x"), ("failed", "x"), ("timed out", "x"), ("ok", "xx")]


def test_a_daily_job_is_due_once_at_its_next_hour():
    def at(day, hour):
        return datetime(2030, 5, day, hour).timestamp()

    job = Job(key="k", added_at=at(1, 12), cwd="", search_path="", timeout=1, daily="03:00")
    assert rule.due_at(job, None, at(1, 13)) == rule.due_at(job, None, at(9, 1)) == at(2, 3)
    assert rule.due_at(job, Outcome("k", "ok", at(9, 3), 0, "", None), at(9, 4)) == at(10, 3)


def test_a_queue_can_wait_for_an_account_to_be_behind_its_pace(bare_box, queues):
    box = bare_box
    assert "cannot tell" in box.ok(
        "fleet", "queue", "add", "q", "a", "--cmd", "true", "--when-behind"
    )
    box.fails(2, "fleet", "queue", "tick")
    box.ok("ccswitch", "mint", "work", "--stdin", stdin=box.subscription("work").token)
    box.ok("ccswitch", "preflight", "work")
    for used, expected in ((0.9, "no account is behind"), (0.1, "q is")):
        with box.editing("ccswitch/meters/work.json") as meter:
            meter["windows"]["seven_day"] |= {"used": used, "resets_at": time.time() + 3 * 86400}
        assert queues.record("q")["jobs"]
        assert expected in box.ok("fleet", "queue", "tick")
    assert queues.verdict("q", "a")["verdict"] == "ok"


def test_a_brief_waits_for_the_cap_outlives_its_runner_and_its_session_leaves(box, queues):
    finish = box.hold("first brief", "DONE")
    box.api.script("second brief", Reply("DONE"))
    box.cap(0)
    queues.add("q", "a", "--brief", "first brief"), queues.add("q", "b", "--brief", "second brief")
    assert "no room" in box.ok("fleet", "queue", "tick")
    box.cap(5), box.ok("fleet", "queue", "tick")
    until(box.api.requests)
    runner = process.Identity(**queues.record("q")["run"]["runner"])
    runner.signal(9)
    until(lambda: not runner.alive())
    assert "running: a began" in box.ok("fleet", "queue", "tick")
    assert len(box.sessions()) == 1
    finish.set()
    assert [queues.verdict("q", key)["verdict"] for key in "ab"] == ["ok", "ok"]
    assert (box.sessions(), len({request.sid for request in box.api.requests()})) == ([], 2)


def test_the_first_queue_loads_its_job(bare_box, queues):
    bare_box.set("schedule.manager", "built-in")
    bare_box.ok("fleet", "up")
    queues.add("q", "a", "--cmd", "true", "--daily", "3")
    until(lambda: "TICK OK 1 queue" in bare_box.log("queue"))
    assert bare_box.ok("fleet", "systems", "queue").startswith("OK 1 ok")


def test_a_child_in_a_group_of_its_own_ends_at_the_time_limit_too(bare_box, queues):
    code = "import os, time; os.setpgrp(); print(os.getpid(), flush=True); time.sleep(600)"
    line = f"{sys.executable} -c '{code}'"
    queues.add("q", "a", "--timeout", "3s", "--cmd", f"{line} > pid; true")
    assert queues.verdict("q", "a")["verdict"] == "timed out"
    until(lambda: not process.find(int((bare_box.project / "pid").read_text())))


def test_a_key_that_is_removed_and_added_again_while_it_runs_is_not_lost(bare_box, queues):
    queues.add("q", "a", "--cmd", "until [ -e go ]; do sleep 0.05; done")
    bare_box.ok("fleet", "queue", "remove", "q", "a")
    queues.add("q", "a", "--cmd", "touch second")
    (bare_box.project / "go").touch()
    until((bare_box.project / "second").exists)


def test_a_brief_that_is_late_is_parked_and_leaves_before_the_next_job(box, queues):
    queues.add("q", "a", "--brief", "never done", "--accept", "false", "--timeout", "1s")
    assert queues.verdict("q", "a")["verdict"] == "timed out"
    assert (box.sessions(), box.json("fleet", "supervise")["acts"]) == ([], {})
