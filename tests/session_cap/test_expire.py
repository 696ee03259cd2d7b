import json
import os
import shutil
import sys
import time
from types import SimpleNamespace

import msgspec
import pytest

from fleettools.core import process
from fleettools.observe import panes, transcript
from fleettools.observe.entry import Entry
from fleettools.observe.pulse import Pulse, Reading, State
from fleettools.observe.roster import Session
from fleettools.records.task import Task, TaskState
from fleettools.rehearsal.stand_in import Reply, ToolCall, shell
from fleettools.session_cap.holds import Facts, Gatherer, holds, ignored
from tests.support.box import Live, stopped, until
from tests.support.dummies import Dummy, asked, jsonl, said, tool_result, turn_end

NOW, WINDOW = 1_000_000, 1000
OLD = Facts(state=State.IDLE, started_at=1, last_turn=2, tmux_activity=3)


def task(state, at=1):
    return Task("t", state, None, "/", "sid", "thread", 1, at)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"last_turn": NOW - 999}, "last turn"),
        ({"tmux_activity": NOW - 999}, "tmux activity"),
        ({"started_at": NOW - 999}, "started"),
        ({"last_turn": NOW + 5000}, "last turn"),
        ({"state": State.STALLED}, "stalled"),
        ({"task": task(TaskState.AWAITING_HUMAN, NOW - 999)}, "awaiting-human"),
    ],
)
def test_any_one_clock_holds(change, reason):
    assert holds(OLD, NOW, WINDOW) == []
    (found,) = holds(msgspec.structs.replace(OLD, **change), NOW, WINDOW)
    assert reason in found


def test_a_task_that_has_awaited_a_person_for_the_whole_window_is_ignored_by_name():
    facts = msgspec.structs.replace(OLD, task=task(TaskState.AWAITING_HUMAN))
    assert holds(facts, NOW, WINDOW) == []
    assert ignored(facts, NOW) == ["its task, t, has been awaiting-human for 11d"]


@pytest.mark.parametrize(("works", "ago"), [(False, 500), (True, 100)])
def test_a_wake_is_no_turn_but_the_work_that_follows_it_is(tmp_path, works, ago):
    wake = asked("Another session sent:\n[wake 1 from nudge]\ngo", by="peer", ago=200)
    work = [tool_result("x", ago=150)] if works else []
    lines = [asked("hi", ago=600), said("hello", ago=500), wake, *work, said("ok", ago=100)]
    (path := tmp_path / "t.jsonl").write_text(jsonl(*lines, turn_end()))
    assert time.time() - transcript.last_real_turn(str(path))[0] == pytest.approx(ago, abs=20)


@pytest.fixture
def box(box):
    box.set("session_cap.expire_after", "1s")
    return box


def finished(box, slug, *arguments, goal="hello"):
    session = box.start(slug, "--goal", goal, *arguments)
    box.ok("fleet", "task", "done", slug)
    return session


def case(box, session):
    rows = json.loads(box.run("session-cap", "expire", "-n", "--json").stdout)["sessions"]
    return next(row for row in rows if row["pid"] == session.pid)


def expire_when_due(box, session):
    until(lambda: box.run("session-cap", "expire") and not session.alive())


def only_hold(box, session):
    """What spares the session once no clock does."""

    def settled():
        found = case(box, session)
        return not any(reason.endswith(" ago") for reason in found["reasons"]) and found

    found = until(settled)
    assert found["fate"] in ("spared", "unknown"), found
    box.run("session-cap", "expire", "--confirm")
    assert session.alive()
    return "; ".join(found["reasons"])


def test_an_idle_session_expires_and_outlives_claude_codes_own_clean_up(box):
    box.api.script("remember", Reply("the word is walrus"))
    session = finished(box, "one", goal="remember")
    expire_when_due(box, session)
    assert f"EXPIRE expired: one {session.sid}" in box.log("session-cap")
    assert box.json("fleet", "status", "--ended")["sessions"][0]["reason"] == "expired"
    assert box.json("fleet", "status")["restorable"] == 0

    shutil.rmtree(box.config / "projects")
    assert box.ok("fleet", "last", "one") == "the word is walrus"
    box.ok("session-resume", "one")
    box.ok("msg", "one", "what was it?", "--wait")
    assert "walrus" in box.api.requests(session.sid)[-1].history


def test_the_archive_is_kept_for_180_days(bare_box):
    for days in (179, 181):
        (folder := bare_box.config / "fleet-archive" / str(days)).mkdir(parents=True)
        os.utime(folder, (0, time.time() - days * 86400))
    bare_box.ok("session-cap", "expire")
    assert os.listdir(bare_box.config / "fleet-archive") == ["179"]


def test_pins_tasks_mail_clients_and_drafts_each_spare_it(box):
    session = box.start("one", "--goal", "hello")
    assert only_hold(box, session) == "its task, one, is active"
    with box.editing("tasks/one/task.json") as record:
        record["state"] = "blocked"
    assert "cannot understand" in only_hold(box, session)
    box.fails(2, "session-cap", "expire")
    with box.editing("tasks/one/task.json") as record:
        record["state"] = "done"

    box.ok("session-cap", "pin", "one")
    sid = session.switch("/clear")
    assert only_hold(box, session) == "it is pinned"
    box.ok("session-cap", "unpin", "one")
    (pins := box.config / "jobs/pins.json").write_text(json.dumps([sid[:8]]))
    assert only_hold(box, session) == "it is pinned"
    pins.write_text("{broken")
    assert "pins.json" in only_hold(box, session)
    pins.unlink()

    (mail := box.config / f"jobs/msg/unconfirmed/{sid}-0.json").parent.mkdir(parents=True)
    mail.touch()
    assert only_hold(box, session) == "it has undelivered mail"
    mail.unlink()

    client = box.attach(session)
    assert only_hold(box, session) == "a client is attached"
    box.ok("tmux", "new-session", "-d", "-s", "unwatched", "-t", "one")  # it lists the pane again
    assert only_hold(box, session) == "a client is attached"
    box.ok("tmux", "kill-session", "-t", "unwatched")
    box.ok("tmux", "kill-pane", "-t", client)

    session.type("half a thought")
    assert "draft" in only_hold(box, session)
    session.press("C-u")
    box.ok("fleet", "task", "park", "one")
    expire_when_due(box, session)
    assert "ignored: its task, one, has been awaiting-human" in box.log("session-cap")
    assert box.task("one")["state"] == "awaiting-human"


def test_background_work_a_cron_and_a_worktree_each_spare_it(box):
    box.api.script("serve", shell("sleep 600", background=True))
    box.api.script("remind", ToolCall("CronCreate", {"cron": "7 3 * * *", "prompt": "tick"}))
    box.commit(box.project)
    assert "background shell" in only_hold(box, finished(box, "shell", goal="serve"))
    assert "cron" in only_hold(box, finished(box, "cron", goal="remind"))
    assert "worktree" in only_hold(box, finished(box, "tree", "--", "--worktree", "w"))


def test_a_hung_tmux_spares_it(box):
    session = finished(box, "one")
    with stopped(box.tmux_pid):
        assert "did not answer" in box.fails(2, "session-cap", "expire")
    assert session.alive()


def test_one_started_by_hand_stays_until_expire_all_even_after_a_resume(box):
    first = box.by_hand(prompt="hello")
    box.ok("msg", first.sid, "again", "--wait")
    box.ok("session-exit", first.sid)
    session = Live(box, box.json("session-resume", first.sid))
    until(lambda: "1 started by hand would free" in box.ok("session-cap", "expire"))
    assert session.alive()
    box.set("session_cap.expire_all", "true")
    expire_when_due(box, session)


def test_one_that_speaks_between_selection_and_exit_stays(box):
    box.set("session_cap.expire_after", "0s")
    session = finished(box, "one")
    # It has the turn just after it is selected, and is idle again before it is asked to leave.
    script = """
import subprocess
from fleettools.core import command
from fleettools.session_cap import expire

def late(cases, window, carry_out=expire._carry_out):
    if cases[0].fate == "would expire":
        subprocess.run("msg one hello --wait && fleet wait one", shell=True, check=True)
    carry_out(cases, 60)

expire._carry_out = late
command.run(expire.expire, "expire", [])
"""
    until(lambda: box.ok(sys.executable, "-c", script) and len(session.heard()) == 2)
    assert "since it was selected, its last turn was" in box.log("session-cap")
    assert session.alive()


def test_many_at_once_wait_for_a_person_and_then_go_three_a_run(box, webhook):
    box.set("session_cap.expire_after", "10s")  # past a new session's last redraw
    sessions = [finished(box, f"s{n}") for n in range(5)]
    boss = box.start("boss")

    def alive():
        return sum(session.alive() for session in sessions)

    until(lambda: "5 of 6" in box.run("session-cap", "expire", "-n").stdout)
    for _ in range(2):
        assert box.fails(1, "session-cap", "expire").startswith("REFUSED")
    assert len(webhook.messages) == 1
    assert "--confirm" in webhook.messages[0]
    assert box.inside(boss, "session-cap expire --confirm")[0] == 1
    box.run("session-cap", "expire", "--confirm", "-n")
    assert alive() == 5

    box.ok("session-cap", "expire", "--confirm")
    assert alive() == 2
    assert webhook.messages[1].startswith("Cleared")
    box.ok("session-cap", "expire")
    assert alive() == 0


def test_a_quarter_of_the_fleet_needs_no_confirmation(box):
    box.set("session_cap.expire_after", "0s")
    sessions = [finished(box, "a"), finished(box, "b")]
    for _ in range(6):
        Dummy(box, status="busy")
    for session in sessions:
        expire_when_due(box, session)
    assert "REFUSED" not in box.log("session-cap")


def test_a_freeze_stops_it_and_shows_its_age_and_reason(box):
    session = finished(box, "one")
    box.ok("fleet", "freeze", "moving house")
    until(lambda: case(box, session)["fate"] == "would expire")
    for job in ("expire", "reap"):
        assert "s: moving house" in box.fails(1, "session-cap", job)
    assert box.log("session-cap").count("moving house") == 2
    assert "moving house" in box.ok("fleet", "status").splitlines()[0]
    (box.config / "jobs/freeze/frozen.json").write_text("")
    box.fails(1, "session-cap", "expire")
    assert session.alive()
    box.ok("fleet", "thaw")
    expire_when_due(box, session)


def test_a_screen_that_changes_for_ever_does_not_hold_for_ever(monkeypatch):
    began = time.time() - 100_000
    running = msgspec.structs.replace(process.me(), started_at=began)
    reading = Reading(Session(running, Entry("sid", "/", 0), None), Pulse(State.IDLE, 0, ""), None)
    pane = SimpleNamespace(input_at=began, output_at=time.time(), clients=0)
    monkeypatch.setattr(panes.Finder, "find", lambda *_: pane)
    facts = Gatherer().facts(reading)
    assert facts.tmux_activity == began + 3601
