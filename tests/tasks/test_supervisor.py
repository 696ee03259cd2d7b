import json
import time

import pytest

from fleettools.core.settings import Supervise
from fleettools.observe.pulse import State
from fleettools.records.result import Finding, Result
from fleettools.rehearsal.stand_in import Reply, shell
from fleettools.tasks.salvage import PREFIX
from fleettools.tasks.supervisor.rule import Act, Sight, decide
from fleettools.tasks.watches import Watch
from tests.support.box import Live, until
from tests.support.dummies import asked, turn_end
from tests.tasks.conftest import Worker

NOW = 100_000


def result(outcome, began=NOW - 5):
    return Result(began, [Finding("cmd:x", outcome, "observed", "")], NOW - 1)


CLAIM = {"state": State.DONE, "claimed_at": NOW - 10}


@pytest.mark.parametrize(
    ("seen", "remembered", "act"),
    [
        (CLAIM, {}, Act.CHECK),
        (CLAIM | {"result": result("pass")}, {}, Act.CLOSE),
        (CLAIM | {"result": result("pass", NOW - 11)}, {}, Act.CHECK),
        (CLAIM | {"result": result("pass"), "has_mail": True}, {}, Act.WAIT),
        (CLAIM | {"result": result("pass"), "unpublished": "no"}, {}, Act.HOLD),
        (CLAIM | {"result": result("pass"), "state": None}, {}, Act.CLOSE),
        (CLAIM | {"result": result("pass", NOW - 900), "claimed_at": NOW - 901}, {}, Act.CLOSE),
        (CLAIM | {"has_checks": False}, {}, Act.WAIT),
        (
            CLAIM
            | {"result": Result(NOW - 400, result("fail").findings, NOW - 400), "claimed_at": 1},
            {},
            Act.HOLD,
        ),
        (
            CLAIM
            | {"result": Result(NOW - 400, result("pass").findings, NOW - 400), "claimed_at": 1},
            {},
            Act.CHECK,
        ),
        (CLAIM | {"result": result("unknown")}, {}, Act.TELL),
        (CLAIM | {"result": result("fail")}, {}, Act.HOLD),
        (CLAIM | {"result": result("fail")}, {"asked_at": NOW - 1}, Act.WAIT),
        (CLAIM | {"result": result("fail")}, {"rounds": 3}, Act.HAND_OVER),
        (CLAIM | {"result": result("fail")}, {"rounds": 3, "hand_overs": 1}, Act.TELL),
        ({"state": None}, {}, Act.RESUME),
        ({"state": None}, {"asking": True}, Act.WAIT),
        ({"state": None}, {"rounds": 2, "asked_at": NOW - 119}, Act.WAIT),
        ({"state": None}, {"rounds": 2, "asked_at": NOW - 121}, Act.RESUME),
        ({"state": None, "can_resume": False}, {}, Act.HAND_OVER),
        ({"state": None, "left": "on purpose"}, {}, Act.TELL),
        ({"state": State.WORKING, "silent_for": 1799}, {}, Act.WAIT),
        ({"state": State.WORKING, "silent_for": 1800}, {}, Act.NUDGE),
        ({"state": State.WORKING, "silent_for": 1800}, {"asking": True}, Act.TELL),
        ({"state": State.WALLED, "silent_for": 1800}, {}, Act.WAIT),
    ],
)
def test_the_rule(seen, remembered, act):
    assert decide(Sight(**seen), Watch(0, **remembered), Supervise(), NOW).act is act


def sweep(box):
    return box.json("fleet", "supervise")["acts"]


def sweep_until(box, condition):
    return until(lambda: box.run("fleet", "supervise") and condition(), timeout=90)


def watch(box, slug):
    return json.loads((box.config / "jobs/supervise/watches.json").read_text())["tasks"][slug]


def test_of_three_workers_one_is_held_one_is_salvaged_and_resumed_and_all_end_verified(box, task):
    box.commit(box.project, readme="x")
    finish = "echo made > {0}.txt; echo APPROVED > ../../{0}.md; fleet task publish {0}".format
    box.api.script("be false", Reply("All of it works.\nDONE"))
    box.api.script("liar is NOT done", shell(finish("liar")), Reply("DONE"))
    never = box.hold("be killed")
    box.api.script("be killed", shell("echo half > edit.txt"), Reply("too late", until=never))
    box.api.script("Your session died", shell(finish("victim")), Reply("DONE"))
    box.api.script("be good", shell(finish("good")), Reply("Published."))
    goals = {"liar": "be false", "victim": "be killed", "good": "be good"}
    parent = box.start("parent")
    for slug, goal in goals.items():
        register = (
            f"fleet task register {slug} --owned-paths {slug}.txt --result-paths ../{slug}.md"
        )
        start = f"start-operator {slug} --worktree --goal '{goal}' --accept 'test -s {slug}.txt'"
        assert box.inside(parent, f"{register} && {start}")[0] == 0
    parent.hears("good is published")
    workers = {row["task"]: Live(box, row) for row in box.sessions()}
    tree = box.home / "project.worktrees/victim"
    until((tree / "edit.txt").exists)
    workers["victim"].kill()
    workers["liar"].reaches("done")

    assert sweep(box) | {"good": ""} == {"liar": "hold", "victim": "resume", "good": ""}
    assert box.task("liar")["verified_at"] is None
    sweep_until(box, lambda: [row["task"] for row in box.sessions()] == ["parent"])
    assert {
        (r["state"], r["phase"]) for r in task("list --all")["tasks"] if r["slug"] in goals
    } == {("done", "verified")}
    ref = box.git(tree, "for-each-ref", "--format=%(refname)", "refs/salvage/victim")
    assert box.git(tree, "show", f"{ref}:edit.txt") == "half"
    assert box.git(tree, "log", "-1", "--format=%s", ref).startswith(PREFIX)
    assert ref in workers["victim"].hears("Your session died")
    until(lambda: all(parent.times_heard(f"{slug} is verified") == 1 for slug in goals))
    parent.reaches("idle")
    assert box.inside(parent, "; ".join(f"fleet task ack {slug}" for slug in goals))[0] == 0
    assert task("pending")["tasks"] == []
    assert {row["slug"] for row in box.json("fleet", "top")["tasks"]} == set(goals)


def test_a_full_fleet_spends_no_round_and_one_that_left_on_purpose_stays_away(box, task):
    dead, left = (
        box.start(slug, "--goal", "hello", "--accept", "false") for slug in ("dead", "left")
    )
    box.ok("session-exit", left.sid)
    box.cap(0)
    dead.kill()
    assert sweep(box) == {"dead": "resume", "left": "tell a person"}
    until(lambda: "0 of 0 sessions" in box.log("nudge"))
    assert (sweep(box)["dead"], watch(box, "dead").get("rounds", 0)) == ("wait", 0)
    box.cap(5)
    dead.hears("Your session died")
    sweep_until(box, lambda: watch(box, "dead").get("rounds") == 1)
    assert [row["task"] for row in box.sessions()] == ["dead"]
    assert "left needs you" in box.ok("fleet", "alert")


def test_a_task_that_is_closed_meanwhile_is_not_revived_and_nothing_is_while_frozen(box, task):
    box.start("one", "--goal", "hello", "--accept", "false").kill()
    box.ok("fleet", "freeze")
    assert (sweep(box), box.json("nudge", "--list")["mail"]) == ({"one": "resume"}, [])
    box.cap(0)
    box.ok("fleet", "thaw")
    sweep(box)
    assert box.json("nudge", "--list")["mail"]
    task("abandon one")
    assert box.json("nudge", "--list")["mail"] == []


def test_after_its_rounds_it_goes_to_a_fresh_session_and_then_to_a_person(box, task):
    box.commit(box.project, readme="x")
    box.set("supervise.rounds", 1)
    box.api.script("the hard goal", shell("echo half > work"), Reply("I did it.\nDONE"))
    box.api.script("is NOT done", Reply("It really is.\nDONE"))
    first = box.start(
        "one", "--goal", "the hard goal", "--accept", "false", "--", "--model", "haiku"
    )
    sweep_until(box, lambda: box.task("one")["sid"] != first.sid)
    (second,) = (Live(box, row) for row in box.sessions())
    assert (first.alive(), box.task("one")["epoch"], "haiku" in second.arguments()) == (
        False,
        2,
        True,
    )
    notes = box.config / "jobs/tasks/one/handover.md"
    assert str(notes) in second.hears("the hard goal")
    for told in (
        "the hard goal",
        "fail (observed) cmd:false",
        "refs/salvage/one/",
        "It really is.",
    ):
        assert told in notes.read_text()
    until(lambda: sweep(box) == {"one": "tell a person"})
    assert (second.alive(), box.task("one")["state"]) == (True, "active")


def test_a_stall_is_told_by_the_tasks_own_files_and_not_by_its_sessions_talk(bare_box, task):
    box = bare_box
    task("register one --owned-paths own --result-paths out.md")
    worker = Worker(box, "one")
    worker.update(status="busy")
    box.set("supervise.stall_after", "3s")
    (box.project / "own").mkdir()
    until_ = time.monotonic() + 4
    while time.monotonic() < until_:
        (box.project / "own/file").touch()
        assert sweep(box) == {"one": "wait"}

    def talks():
        worker.says("busy, busy")
        (box.project / "not its own").touch()
        return sweep(box) == {"one": "nudge"}

    until(talks)
    assert "none of its files" in box.json("nudge", "--list")["mail"][0]["text"]


def test_only_a_task_with_a_criterion_is_looked_at_and_work_renews_its_lease(bare_box, task):
    task("register plain --owned-paths a")
    task("register owing --owned-paths b --result-paths b.md")
    for slug in ("plain", "owing"):
        Worker(bare_box, slug).ok(f"heartbeat {slug} --for 0s")
    assert sweep(bare_box) == {"owing": "wait"}
    assert {row["slug"]: row["phase"] for row in task("list")["tasks"]} == {
        "plain": "lost",
        "owing": "started",
    }
    assert bare_box.log("supervise").endswith("SWEEP OK 2 tasks, 1 supervised\n")


def test_one_that_is_asked_something_while_its_checks_run_is_not_closed(bare_box, task):
    worker = Worker(bare_box, "one")
    bare_box.ok(
        "fleet", "task", "accept", "one", "touch began; until [ -e go ]; do sleep 0.05; done"
    )
    worker.says("DONE")
    sweeping = bare_box.spawn("fleet", "supervise")
    until((bare_box.project / "began").exists)
    worker.append(asked("One more thing", ago=3))
    (bare_box.project / "go").touch()
    assert (sweeping.wait(), bare_box.task("one")["state"]) == (0, "active")
    worker.says("DONE")
    sweep(bare_box)
    assert (task("status one")["phase"], worker.child.poll()) == ("verified", None)


def test_a_finished_session_is_asked_to_leave_three_times_and_then_a_person_is_told(box):
    box.set("supervise.back_off", "0s")
    box.api.script("finish", Reply("DONE"))
    session = box.start("one", "--goal", "finish", "--accept", "true")
    session.type("half a thought")
    assert [sweep(box)["one"] for _ in range(4)] == ["dismiss"] * 3 + ["tell a person"]
    assert (session.alive(), box.task("one")["state"]) == (True, "done")
    assert "asked to leave 3 times" in box.ok("fleet", "alert")


def test_a_workers_own_check_does_not_stand_in_for_its_parent(bare_box, task):
    task("register one --owned-paths a --result-paths out.md")
    worker = Worker(bare_box, "one")
    (bare_box.project / "out.md").write_text("x")
    worker.ok("publish one"), worker.ok("accept one true"), worker.says("DONE")
    assert "its own" in worker.fails(1, "done one")
    assert sweep(bare_box) == {"one": "wait"}


def test_neither_registering_nor_parking_gets_a_task_out_of_sight(bare_box, task):
    worker = Worker(bare_box, "one")
    task("accept one false")
    worker.ok("register one --owned-paths a"), worker.says("DONE")
    assert sweep(bare_box) == {"one": "hold"}
    worker.ok("park one")
    assert "one is parked" in bare_box.ok("fleet", "alert")
    assert [row["slug"] for row in task("pending")["tasks"]] == ["one"]


def test_a_task_that_is_reopened_is_not_closed_on_its_old_claim(bare_box, task):
    worker = Worker(bare_box, "one")
    task("accept one true"), worker.says("DONE"), sweep(bare_box)
    assert bare_box.task("one")["state"] == "done"
    task("reopen one")
    assert sweep(bare_box) == {"one": "wait"}


def test_a_publication_is_no_claim_once_the_worker_has_been_asked_something_more(bare_box, task):
    task("register one --owned-paths a --result-paths out.md"), task("accept one true")
    worker = Worker(bare_box, "one")
    (bare_box.project / "out.md").write_text("x")
    worker.ok("publish one"), worker.says("Published.")
    worker.append(asked("One more thing"), turn_end())
    assert sweep(bare_box) == {"one": "wait"}
    worker.says("That too.")
    sweep(bare_box)
    assert task("status one")["phase"] == "verified"
