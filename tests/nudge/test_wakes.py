import os
import re
import signal
import time
from datetime import datetime
from pathlib import Path

import pytest

from fleettools.core import clock, process
from fleettools.core.verdict import WrongUsage
from fleettools.nudge import ladder
from fleettools.nudge.cli import moment
from fleettools.records.post import Ladder
from fleettools.rehearsal.stand_in import Limit, Reply, ServerError, shell
from tests.support.box import Live, stopped, until


def wakes(box):
    return box.json("nudge", "--list")["wakes"]


def rewind(box, hours):
    """As if the session had first been told of its open work this much earlier."""
    until(lambda: (found := wakes(box)) and '"attempt": null' in Path(found[0]["path"]).read_text())
    with box.editing(wakes(box)[0]["path"]) as wake:
        wake["when"]["told"]["since"] -= hours * 3600


def test_each_condition_wakes_once_and_not_before_it_holds(box):
    session, child = box.start("one"), box.spawn("sleep", "600")
    flag, done = box.project / "not/yet/there", box.project / "done"
    for text, *condition in (
        ("by-file", "--file", flag),
        ("by-cmd", "--cmd", "test -e done"),
        ("by-pid", "--pid", child.pid),
        ("much-later", "--in", "1h"),
    ):
        box.ok("nudge", "--sid", "one", *condition, text)
    box.settled()
    assert session.heard() == []
    assert len(session.row()["wakes"]) == 4

    flag.parent.mkdir(parents=True)
    flag.touch()
    assert f"{flag} exists" in session.hears("by-file")
    done.touch()
    session.hears("by-cmd")
    child.kill()  # and nobody reaps it
    session.hears("by-pid")
    box.ok("nudge", "--sid", "one", "--in", "0.3s", "by-delay")
    session.hears("by-delay")
    box.ok("nudge", "--sid", "one", "--at", datetime.now().isoformat(), "by-clock")
    session.hears("by-clock")
    box.ok("nudge", "--sid", "one", "--cmd", "no-such-program", "broken")
    assert "CANNOT BE RUN" in session.hears("broken")
    box.settled()
    assert len(session.heard()) == 6
    assert [wake["text"] for wake in wakes(box)] == ["much-later"]


def test_stale_counts_from_arming_and_from_each_change(box):
    session = box.start("one")
    (deep := box.project / "a/b").mkdir(parents=True)
    os.utime(deep, (1, 1))
    armed_at = time.time()
    box.ok("nudge", "--sid", "one", "--stale", "a", "--for", "2s", "quiet")
    session.hears("quiet")
    assert time.time() - armed_at >= 2

    box.ok("nudge", "--sid", "one", "--stale", "a", "--for", "5s", "still")
    for _ in clock.ticks(2, every=0.2):
        changed_at = time.time()
        (deep / "file").touch()
    session.hears("still")
    assert time.time() - changed_at >= 4.9


def test_a_wake_waits_for_the_turn_and_a_slow_command_delays_no_other(box):
    busy, finish = box.busy("busy")
    slow, frozen, other = (box.start(name) for name in ("slow", "frozen", "other"))
    box.ok("nudge", "--sid", "busy", "--in", "0s", "after-the-turn")
    box.ok("nudge", "--sid", "slow", "--cmd", "echo $$ > pid; exec sleep 600", "never")
    with stopped(frozen.pid):
        box.ok("msg", "--queue", "frozen", "thawed")
        for session in (slow, other):
            box.ok("nudge", "--sid", session.sid, "--in", "0s", "prompt")
            session.hears("prompt")
    assert len(busy.heard()) == 1
    finish.set()
    busy.hears("after-the-turn")
    frozen.hears("thawed")
    command = int(until(lambda: (box.project / "pid").read_text()))
    box.ok("nudge", "--stop", "--sid", "slow")
    until(lambda: not process.find(command))


def test_open_work_is_told_once_then_at_1h_and_6h_in_other_words_and_retires(box, webhook):
    box.api.script("the goal", Reply("I looked.\nShall I use **Postgres**?"))
    session = box.start("one", "--goal", "the goal", "--drive")
    until(lambda: len(session.heard()) == 2)
    for hours, words in ((1, "An hour on"), (5, "Last reminder")):
        box.settled()
        assert session.times_heard(words) == 0
        rewind(box, hours)
        assert "Shall I use **Postgres**?" in session.hears(words)
    rewind(box, 18)
    until(lambda: webhook.messages)
    assert "one has left the same work open for 24h" in webhook.messages[0]
    box.ok("watcher-doctor")
    assert (wakes(box), len(session.heard())) == ([], 4)


def test_a_late_look_skips_a_rung_and_changed_work_starts_again():
    first = ladder.climb(Ladder(), "a", False, 100)
    assert ladder.climb(first, "a", False, 3699) is None
    last = ladder.climb(first, "a", False, 7 * 3600)
    assert (last.rung, ladder.climb(last, "a", False, 20 * 3600)) == (3, None)
    assert ladder.climb(last, "b", False, 8 * 3600) == Ladder("b", 8 * 3600, 1)


def test_none_goes_to_a_walled_session_and_only_a_conditional_one_to_a_done_one(box):
    box.api.script("wrap up", Reply("DONE"))
    box.api.script("hit it", Limit())
    done, walled = box.start("done", "--goal", "wrap up"), box.start("walled")
    box.fails(1, "msg", "walled", "hit it", "--wait")
    for slug in ("done", "walled"):
        box.ok("nudge", "--sid", slug, "standing")
    box.ok("nudge", "--sid", "walled", "--in", "0s", "conditional")
    box.ok("msg", "--queue", "walled", "mail")
    box.settled()
    assert (len(done.heard()), len(walled.heard())) == (1, 1)
    assert "walled" in box.fails(1, "fleet", "contact-check", "walled")
    box.ok("nudge", "--sid", "done", "--in", "0s", "conditional")
    done.hears("conditional")


def test_no_open_work_no_wake_until_the_task_is_reopened(box):
    session = box.start("one")
    box.ok("fleet", "task", "park", "one")
    assert "nothing will fire" in box.fails(0, "nudge", "--sid", "one", "carry on")
    box.settled()
    assert session.heard() == []
    box.ok("fleet", "task", "reopen", "one")
    assert "the task one is active" in session.hears("carry on")


def test_a_wake_survives_clear_resume_and_a_reboot(box):
    session = box.start("one", "--goal", "hello")
    assert box.inside(session, "nudge --file flag 'still here'")[0] == 0
    session.switch("/clear")
    box.ok("msg", "one", "hello", "--wait")
    box.ok("session-exit", "one")
    box.ok("session-resume", "one")
    box.watcher.signal(signal.SIGKILL)
    os.kill(box.tmux_pid, signal.SIGKILL)
    until(lambda: not box.sessions())
    (box.project / "flag").touch()
    box.ok("fleet", "restore")
    Live(box, *box.sessions()).hears("still here")


def test_a_childs_stop_leaves_its_parent_armed(box):
    parent = box.start("parent")
    box.inside(parent, "nudge --file flag mine; start-operator child")
    child = Live(box, next(row for row in box.sessions() if row["task"] == "child"))
    box.inside(child, "nudge --in 1h own")
    assert box.inside(child, "nudge --stop --sid parent")[0] == 1
    assert "ended 1 wake" in box.inside(child, "nudge --stop")[1]
    assert "not inside a session" in box.fails(1, "nudge", "--stop")
    assert [wake["sid"] for wake in wakes(box)] == [parent.sid]
    (box.project / "flag").touch()
    parent.hears("flag exists")


def test_a_wake_that_would_be_held_is_refused_at_arming(box):
    bypass = ("--", "--dangerously-skip-permissions")
    assert "crossSessionInbound" in box.fails(1, "start-operator", "no", "--drive", *bypass)
    box.start("one", *bypass)
    for line in ("nudge --in 1s x", "drive-gate arm --queue .", "self-compact"):
        assert "crossSessionInbound" in box.fails(1, *line.split(), "--sid", "one")
    assert wakes(box) == []


def test_a_freeze_holds_wakes_and_mail_until_the_thaw(box):
    session = box.start("one")
    box.ok("fleet", "freeze", "on a train")
    assert "on a train" in box.fails(0, "nudge", "--sid", "one", "--in", "0s", "woken")
    until(lambda: re.search(r"frozen for \d+s: on a train", box.log("nudge")))
    assert session.heard() == []
    box.ok("fleet", "thaw")
    session.hears("woken")


@pytest.mark.parametrize(
    "line",
    [
        "",
        "--in 1s",
        "--in soon x",
        "--in 9999d x",
        "--at 9999-01-01 x",
        "--in 1s --pid 1 x",
        "--stale . x",
        "--for 1m x",
        "--list x",
    ],
)
def test_wrong_usage(bare_box, line):
    bare_box.fails(64, "nudge", *line.split())


def test_a_time_of_day_is_the_next_one():
    now = datetime(2030, 5, 1, 15, 0)
    assert moment("3:30 pm", now) == datetime(2030, 5, 1, 15, 30).timestamp()
    assert moment("14:30", now) == datetime(2030, 5, 2, 14, 30).timestamp()
    with pytest.raises(WrongUsage, match="has passed"):
        moment("2030-04-30T09:00", now)


@pytest.mark.parametrize(
    "again", ["nudge 'carry on'", "fleet task reopen one", "drive-gate arm --queue ."]
)
def test_a_session_that_re_arms_on_every_wake_is_not_woken_for_ever(box, again):
    box.api.script("You have stopped", shell(again), Reply("Is that right?"))
    session = box.start("one", "--goal", "hello", "--drive")
    until(lambda: len(session.heard()) == 3)
    box.ok("fleet", "wait", "one")
    box.settled()
    assert session.times_heard("You have stopped") == 1


def test_a_child_cannot_take_over_its_parents_standing_wake(box):
    box.start("parent", "--drive")
    assert box.inside(box.start("child"), "nudge --sid parent mine")[0] == 1
    assert "Carry on" in wakes(box)[0]["text"]


def test_a_command_has_the_sessions_environment_and_dies_with_the_watcher(box):
    session = box.start("one", env={"ITS_OWN": "yes"})
    box.ok("nudge", "--sid", "one", "--cmd", "echo $$ > pid; exec sleep 600", "never")
    command = int(until(lambda: (pid := box.project / "pid").exists() and pid.read_text()))
    box.watcher.signal(signal.SIGKILL)
    until(lambda: not process.find(command))
    box.ok("nudge", "--sid", "one", "--cmd", 'test "$ITS_OWN" = yes', "it has")
    session.hears("it has")
    for hopeless in ("if [ -f x", 'test -n "$MINE"'):
        box.fails(64, "nudge", "--sid", "one", "--cmd", hopeless, "x", env={"MINE": "1"})


def test_a_person_is_told_of_a_wake_that_is_due_for_one_that_left_or_that_met_an_error(
    box, webhook
):
    box.start("left", "--goal", "hello")
    box.ok("nudge", "--sid", "left", "--file", "flag", "woken")
    box.ok("session-exit", "left")
    (box.project / "flag").touch()
    assert "is due, but it is not running" in until(lambda: webhook.messages)[0]
    box.api.script("doomed", ServerError())
    session = box.start("one")
    box.ok("nudge", "--sid", "one", "--in", "0s", "doomed")
    session.hears("doomed")
    box.set("alerts.waiting_after", "0s")
    until(lambda: "one has been idle after an API error" in box.run("fleet-stability").stdout)
