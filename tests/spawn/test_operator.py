import json
import sys

import psutil
import pytest

from fleettools.core import files, process
from fleettools.rehearsal.stand_in import Limit, shell
from tests.support.box import Live, until


def test_it_returns_once_the_goal_is_taken_and_records_the_task(box):
    session, _ = box.busy("fix.login")
    assert "hold fix.login" in session.prompts()[0]["message"]["content"]
    assert session.prompts()[0]["origin"]["kind"] == "human"
    task = box.task("fix.login")
    assert (task["state"], task["sid"], task["goal"]) == ("active", session.sid, "hold fix.login")
    assert session.sid in box.fails(1, "start-operator", "fix.login")
    assert "letter case" in box.fails(1, "start-operator", "Fix.Login")


def test_a_slug_is_free_again_once_its_session_has_died(box):
    first = box.start("one")
    first.kill()
    second = box.start("one")
    assert box.task("one")["sid"] == second.sid != first.sid


@pytest.mark.parametrize(
    "goal", ["!touch ran", "/exit", "--help", "update", "a; #{b} $(touch ran)"]
)
def test_a_goal_is_text(box, goal):
    session = box.start("one", f"--goal={goal}")
    assert f"]\n{goal}" in session.heard()[0]
    assert not (box.project / "ran").exists()


def test_a_long_goal_file_as_windows_saves_it_arrives_whole_and_once(box):
    goal = "\n".join(f"step {n}:\tdo the thing" for n in range(4500))
    assert len(goal) > 100_000
    (box.project / "goal.md").write_text(goal + "\n", encoding="utf-8-sig", newline="\r\n")
    session = box.start("one", "--goal-file", "goal.md")
    assert [news.count(goal) for news in session.heard()] == [1]


@pytest.mark.parametrize(
    "arguments",
    [
        ["../escape"],
        ["two words"],
        ["11111111-1111-4111-8111-111111111111"],
        ["a", "--cwd", "/no/such/place"],
        ["a", "--goal", " "],
        ["a", "--goal", "x" * 120_001],
        ["a", "--goal", "x", "--goal-file", "/dev/null"],
        ["a", "a stray prompt"],
        ["a", "--", "--resume", "x"],
    ],
    ids=lambda arguments: arguments[-1][:20],
)
def test_bad_input_starts_nothing(bare_box, arguments):
    bare_box.fails(64, "start-operator", *arguments)
    assert not bare_box.tmux.is_alive()


def test_dry_run_and_a_refusal_never_reach_tmux(bare_box):
    assert "would start one" in bare_box.ok("start-operator", "one", "-n")
    bare_box.cap(0)
    for extra in ([], ["-n"]):
        assert bare_box.json("start-operator", "one", *extra, code=75)["verdict"] == "refused"
    assert not bare_box.tmux.is_alive()
    assert "over the cap" in bare_box.fails(0, "start-operator", "one", "--over-cap")


def test_a_batch_of_starts_cannot_pass_the_cap(box):
    box.cap(5)
    racing = [box.spawn("start-operator", f"task-{n}") for n in range(30)]
    assert sorted(each.wait() for each in racing) == [0] * 5 + [75] * 25
    assert len(box.sessions()) == len(box.tmux.sessions) == 5


def test_two_starts_of_one_slug_have_one_winner(box):
    racing = [box.spawn("start-operator", "same") for _ in range(3)]
    assert sorted(each.wait() for each in racing) == [0, 1, 1]
    assert [row["sid"] for row in box.sessions()] == [box.task("same")["sid"]]


def test_a_trust_dialog_is_reported_counted_and_left_for_the_person(box):
    (folder := box.home / "untrusted").mkdir()
    answer = box.json("start-operator", "one", "--cwd", folder, "--goal", "the goal", code=1)
    assert "trust" in answer["reason"]
    assert f"fleet attach {answer['sid']}" in answer["reason"]
    session = Live(box, answer)
    session.reaches("waiting")
    assert box.ok("session-cap", "check") == "OK 1 of 50 sessions"
    assert box.ok("fleet", "attach", session.sid, "-n").endswith(session.pane)
    box.fails(1, "msg", "one", "hello")

    session.press("Down")
    until(lambda: "❯ Yes" in session.screen())
    session.press("Enter")
    assert "the goal" in until(session.heard)[0]


@pytest.mark.parametrize("goal", [[], ["--goal", "hello"]])
def test_a_missing_login_is_reported(box, goal):
    del box.env["CLAUDE_CODE_OAUTH_TOKEN"]
    # Without this a Mac would find the real login in its Keychain.
    box.env["CLAUDE_CONFIG_DIR"] = str(box.config)
    (box.home / ".claude.json").rename(box.config / ".claude.json")
    said = box.fails(1, "start-operator", "one", *goal)
    assert "logged in" in said
    assert "fleet attach" in said


def test_a_limit_on_the_first_request_is_reported(box):
    box.api.script("spend", Limit())
    assert "limit" in box.fails(1, "start-operator", "one", "--goal", "spend")


def test_a_start_that_claude_rejects_says_why_and_leaves_nothing(box):
    assert "--no-such-flag" in box.fails(1, "start-operator", "one", "--", "--no-such-flag")
    assert not (box.config / "jobs/tasks/one").exists()
    assert box.json("fleet", "status", "--ended")["sessions"] == box.sessions() == []
    assert not box.tmux.sessions


def test_a_session_gets_its_starters_environment_and_no_command_line_shows_it(box):
    box.ok("tmux", "new-session", "-ds", "one", "sleep 600", env={"ONLY_IN_SERVER": "1"})
    session = box.start("one", env={"ONLY_IN_CALLER": "s3cret"})
    environment = psutil.Process(session.pid).environ()
    assert (environment["ONLY_IN_CALLER"], environment["TMUX_PANE"]) == ("s3cret", session.pane)
    assert "ONLY_IN_SERVER" not in environment
    assert "s3cret" not in box.ok("tmux", "list-panes", "-aF", "#{pane_start_command}")
    assert box.run("grep", "-rs", "s3cret", box.config / "jobs", box.root / "tmp").stdout == ""


def test_a_session_started_from_inside_another_is_its_own(box):
    box.api.script("delegate", shell("start-operator child --goal 'child work'"))
    box.start("parent", "--goal", "delegate")
    child = Live(box, next(row for row in box.sessions() if row["name"] == "child"))
    inherited = [name for name in psutil.Process(child.pid).environ() if "CLAUDE" in name]
    assert sorted(inherited) == sorted(name for name in box.env if "CLAUDE" in name)
    assert "child work" in until(child.heard)[0]


BYPASS = ["--", "--dangerously-skip-permissions"]


def test_bypass_mode_is_warned_of_and_accept_messages_lasts_through_a_resume(box):
    assert "--accept-messages" in box.json("start-operator", "deaf", *BYPASS)["notes"][0]
    own = ["--settings", json.dumps({"model": "haiku"})]
    session = box.start("open", "--accept-messages", *BYPASS, *own)
    assert box.ok("msg", "open", "hello", "--wait") == "ok"
    box.ok("session-exit", "open")
    box.ok("session-resume", "open")
    assert box.ok("msg", "open", "again", "--wait") == "ok"
    assert "haiku" in box.api.requests(session.sid)[-1].body["model"]
    assert session.prompts()[-1]["permissionMode"] == "bypassPermissions"


@pytest.mark.parametrize("choice", ["hold", "refuse"])
def test_accept_messages_never_overrides_the_persons_own_choice(box, choice):
    box.settings(crossSessionInbound=choice)
    answer = box.json("start-operator", "one", "--accept-messages", *BYPASS)
    assert "was not applied" in answer["notes"][0]
    assert "--settings" not in Live(box, answer).arguments()
    assert choice in box.fails(1, "msg", "one", "hello")


def test_wait_takes_the_next_free_slot_and_a_freeze_holds_it(box):
    box.cap(1)
    box.start("first")
    box.fails(75, "start-operator", "late", "--wait", "--timeout", "0.1")
    box.ok("fleet", "freeze", "lunch")
    waiting = box.spawn("start-operator", "second", "--wait")
    assert "frozen for" in (said := waiting.stdout.readline())
    assert "lunch" in said
    box.ok("session-exit", "first")
    assert (box.sessions(), waiting.poll()) == ([], None)
    box.ok("fleet", "thaw")
    assert waiting.wait() == 0
    assert [row["task"] for row in box.sessions()] == ["second"]
    assert box.log("session-cap").count("REFUSED") == 2


def test_a_slot_is_free_again_once_its_starter_dies(bare_box):
    bare_box.cap(1)
    reserve = "from fleettools.act import admit\nwith admit.slot('x', over_cap=False):\n"
    hold = "    print(flush=True); import signal; signal.pause()"
    starter = bare_box.spawn(sys.executable, "-c", reserve + hold)
    starter.stdout.readline()
    bare_box.fails(1, "session-cap", "check")
    starter.kill()
    starter.wait()
    bare_box.ok("session-cap", "check")


def test_a_starter_that_is_killed_before_the_session_has_a_record_starts_none(box):
    with files.locked(str(box.config / "jobs/sessions/lock")):
        starter = box.spawn("start-operator", "one", "--goal", "hello")
        pane = until(lambda: box.run("tmux", "list-panes", "-aF#{pane_pid}").stdout)
        starter.kill()
    until(lambda: not process.find(int(pane)))
    assert (box.sessions(), box.api.requests()) == ([], [])
    assert not list((box.root / "tmp").glob("fleet-*"))
