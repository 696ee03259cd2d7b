import json

import pytest

from fleettools.rehearsal.stand_in import Reply, shell
from tests.support.box import until
from tests.support.dummies import Dummy, in_a_pane
from tests.tasks.conftest import Worker


@pytest.fixture
def worker(bare_box):
    return Worker(bare_box, "one")


def test_a_check_answers_0_1_or_2_and_says_whether_it_was_observed(bare_box, task, worker):
    def outcomes(code):
        return [(x["outcome"], x["basis"]) for x in task("check one", code)["checks"]]

    assert "no pass" in task("check one", 1)["reason"]
    bare_box.ok("fleet", "task", "accept", "one", "exit $(cat code)", "approved:review.md")
    (bare_box.project / "code").write_text("2")
    assert outcomes(1) == [("unknown", "observed"), ("fail", "attested")]
    (bare_box.project / "review.md").write_text("NOT APPROVED")
    assert outcomes(1)[1] == ("fail", "attested")
    (bare_box.project / "review.md").write_text("\ufeff\r\napproved\r\n")
    for code, outcome in ((2, "unknown"), (1, "fail"), (0, "pass")):
        (bare_box.project / "code").write_text(str(code))
        assert outcomes(code) == [(outcome, "observed"), ("pass", "attested")]


def test_a_check_that_hangs_or_cannot_run_is_unknown_and_leaks_no_token(bare_box, task, worker):
    bare_box.set("tasks.check_timeout", "1s")
    leak = "echo ghp_$(echo abcdefghijklmnop); exit 3"
    bare_box.ok("fleet", "task", "accept", "one", "sleep 600", "no-such-program", leak)
    said = [each["detail"] for each in task("check one", 2)["checks"]]
    assert (said[0], said[1][:8], said[2]) == (
        "no answer within 1s",
        "exit 127",
        "exit 3: (secret)",
    )
    assert "no kind of check" in task("accept one issue:12", 64)["reason"]
    assert "not a command" in bare_box.fails(64, "fleet", "task", "accept", "one", "if (")


def test_a_worker_can_add_to_its_checks_and_has_no_way_to_weaken_them(bare_box, task, worker):
    task("accept one file:made")
    worker.ok("accept one true")
    assert "for a person" in worker.fails(1, "accept one --remove file:made")
    assert "made is missing" in worker.fails(1, "done one")
    assert "own worker" in worker.fails(1, "abandon one")
    assert "made is missing" in bare_box.fails(1, "fleet", "finish", "one", env=worker.env)
    assert task("accept one")["checks"] == ["file:made", "cmd:true"]
    (bare_box.project / "made").write_text("x")
    worker.ok("done one")
    assert task("status one")["phase"] == "verified"


def test_a_persons_word_closes_a_task_and_does_not_verify_it(task, worker):
    task("accept one false")
    task("done one")
    assert (task("status one")["state"], task("status one")["phase"]) == ("done", "dispatched")


def test_a_second_start_keeps_the_frozen_goal_and_checks(box, task):
    box.commit(box.project)
    task("register one --owned-paths src")
    first = box.start("one", "--worktree", "--goal", "the first words", "--accept", "false")
    assert "cmd:false" in first.heard()[0]
    assert "under " + (tree := box.task("one")["cwd"]) + "/src" in first.heard()[0]
    box.ok("session-exit", "one")
    second = box.start("one", "--goal", "something easier", "--accept", "true")
    assert "judged by: the first words" in second.heard()[0]
    assert second.row()["cwd"] == tree
    found = task("accept one")
    assert (found["goal"], found["checks"]) == ("the first words", ["cmd:false", "cmd:true"])


def test_a_start_that_dies_leaves_a_registered_task_as_it_was(box, task):
    task("register one --owned-paths src")
    box.fails(1, "start-operator", "one", "--", "--no-such-flag")
    assert (task("status one")["phase"], task("status one")["sid"]) == ("registered", None)
    box.start("one")
    assert task("status one")["phase"] == "dispatched"


def test_a_record_from_before_tasks_had_terms_opens_whole(bare_box, task):
    known = {
        "slug": "one",
        "state": "active",
        "goal": "mend it",
        "cwd": "/",
        "sid": "s",
        "thread": "t",
    }
    known |= {"started_at": 1.0, "drive": True, "epoch": 2, "superseded": ["u"], "format": 1}
    (folder := bare_box.config / "jobs/tasks/one").mkdir(parents=True)
    (folder / "task.json").write_text(json.dumps(known))
    assert task("accept one true")["goal"] == "mend it"
    assert bare_box.task("one").items() >= known.items()


def test_the_gate_holds_on_the_stored_result(box):
    session = box.start("one", "--accept", "test -e made")
    box.api.script(
        "Carry on", Reply("I stop"), shell("touch made; fleet task check one"), Reply("it passes")
    )
    box.ok("drive-gate", "arm", "--task", "one", "--sid", "one")
    until(
        lambda: (
            "BLOCKED" in box.log("drive-gate")
            and "it passes" in box.run("fleet", "last", "one").stdout
        )
    )
    session.reaches("idle")
    assert box.json("drive-gate", "status")["gates"][0]["files"] == []
    box.ok("fleet", "task", "accept", "one", "true")
    assert len(box.json("drive-gate", "status")["gates"][0]["files"]) == 2


def test_retask_changes_a_task_only_once_its_session_has_taken_the_work(box, task):
    task("register one --owned-paths src")
    session, finish = box.busy("one")
    assert "still at work" in task("retask one more", 1)["reason"]
    task("done one")
    before = box.task("one")
    assert "mid-turn" in task("retask one more", 1)["reason"]
    assert box.task("one") == before
    finish.set()
    session.reaches("idle")
    box.ok("session-exit", "one")
    task("register two --owned-paths src")
    assert task("retask one more", 1)["conflict"] == "two"
    task("abandon two")
    task("retask one Safari --accept true")
    assert "cmd:true" in session.hears("Safari")
    found = task("status one")
    assert (found["state"], found["phase"], found["attempt"]) == ("active", "dispatched", 2)


def test_what_a_check_prints_of_its_sessions_secrets_is_not_stored(bare_box, task):
    session = Dummy(bare_box, pid=in_a_pane(bare_box, {"DB_PASSWORD": "hunter2hunter2"}))
    bare_box.ok("operator-here", "one", env=session.env)
    bare_box.ok("fleet", "task", "accept", "one", "echo $DB_PASSWORD; false")
    assert task("check one", 1)["checks"][0]["detail"] == "exit 1: (secret)"
