import pytest

from fleettools.core.scrub import defuse
from fleettools.rehearsal.stand_in import Reply, ToolCall
from tests.support import mac
from tests.support.box import Live, until
from tests.support.dummies import Dummy, asked, said


@pytest.fixture
def run(bare_box, webhook):
    """Runs it, and returns the alerts that this run sent."""
    mac.set_memory(bare_box)
    bare_box.ok("host-headroom")

    def once(code=0):
        before = len(webhook.messages)
        bare_box.fails(code, "fleet-stability")
        return webhook.messages[before:]

    return once


def test_a_quiet_run_sends_nothing_and_is_logged(bare_box, run):
    Dummy(bare_box, asked("hi"), said("hello"), ago=9999)
    assert run() == []
    assert "STABILITY OK 0 findings" in bare_box.log("fleet-stability")
    with bare_box.editing("alerts/ledger.json") as ledger:
        ledger["all_clear_at"] -= 86400
    assert [message[:9] for message in run() + run()] == ["All clear"]


def test_pressure_is_told_only_once_it_has_lasted(bare_box, run):
    mac.set_memory(bare_box, swap=3)
    bare_box.ok("host-headroom")
    assert run() == []
    with bare_box.editing("alerts/ledger.json") as ledger:
        ledger["incidents"]["memory"]["memory"]["opened_at"] -= 1800
    assert "PRESSURE: swap 3.0 GB" in run()[0]


def test_a_stale_sampler_is_told_and_does_not_clear_its_last_alarm(bare_box, run):
    mac.set_memory(bare_box, **mac.PANIC)
    bare_box.ok("host-headroom")
    run()
    with bare_box.editing("host/snapshot.json") as snapshot:
        snapshot["at"] -= 700
    (message,) = run()
    assert "stale for 11m" in message
    assert "Cleared" not in message
    (bare_box.config / "jobs/host/snapshot.json").write_text("{")
    assert run(code=2) == []


def test_stuck_sessions_go_in_one_batch_without_their_text_and_again_after_12_hours(bare_box, run):
    waiting = Dummy(bare_box, status="waiting", waitingFor="input needed", ago=301, name="secret")
    stalled = Dummy(bare_box, asked("go", ago=3000), status="busy", ago=3000)
    Dummy(bare_box, status="waiting", ago=200)
    Dummy(bare_box, status="waiting", ago=9999).kill()
    bare_box.ok("fleet-stability", "-n")
    (batch,) = run()
    assert sorted(line.split()[0] for line in batch.splitlines()) == sorted(
        [waiting.sid, stalled.sid]
    )
    assert "secret" not in batch
    assert run() == []

    bare_box.set("alerts.include_text", "true")
    with bare_box.editing("alerts/ledger.json") as ledger:
        ledger["incidents"]["stuck"][waiting.sid]["told_at"] -= 12 * 3600
    (reminder,) = run()
    assert (reminder[:6], "secret: input needed" in reminder) == ("Still:", True)
    waiting.update(status="idle")
    assert run()[0].startswith(f"Cleared: {waiting.sid}")


def test_nobody_is_told_of_a_dialog_that_is_on_their_screen(box, run):
    box.set("alerts.waiting_after", "0s")
    box.api.script("ask", ToolCall("Write", {"file_path": str(box.project / "x"), "content": ""}))
    session = Live(box, box.json("start-operator", "one", "--goal", "ask"))
    session.reaches("waiting")
    client = box.attach(session)
    assert run() == []
    box.ok("tmux", "kill-pane", "-t", client)
    until(lambda: not box.ok("tmux", "list-clients"))
    assert run()[0].startswith("one has been waiting")
    assert session.row()["state"] == "waiting"


def test_a_burst_and_a_repeated_prompt_but_not_resumed_conversations(bare_box, run):
    bare_box.set("alerts.burst", 6)
    for _ in range(6):
        Dummy(bare_box, asked("the same old words", ago=9999), said("ok"))
    assert run() == []
    for n in range(6):
        Dummy(bare_box, asked(f"[Task t{n}. Heading.]\nthe same new words"), said("ok"))
    (message,) = run()
    assert "from 0 to 12 sessions" in message
    assert "6 new sessions have the same first prompt" in message
    assert "new words" not in message


def test_the_end_of_work_started_with_notify_is_told_once(box, run):
    box.api.script("wrap up", Reply("All there.\nDONE"))
    box.start("quiet", "--goal", "wrap up")
    for slug in ("says", "closed", "dies"):
        last = box.start(slug, "--goal", f"begin {slug}", "--notify")
    assert run() == []
    box.ok("msg", "says", "wrap up", "--wait")
    box.ok("fleet", "wait", "says")
    box.ok("fleet", "task", "done", "closed")
    last.kill()
    assert [line.split(";")[0] for line in "\n".join(run()).splitlines()] == [
        "The session of dies died with its task still active",
        "The task closed is done",
        "The task says says that it is DONE",
    ]
    assert run() == []
    box.ok("session-resume", "dies")
    box.ok("msg", "dies", "wrap up", "--wait")
    box.ok("fleet", "wait", "dies")
    assert "The task dies says that it is DONE" in run()[1]
    box.set("alerts.waiting_after", "0s")
    box.start("stops", "--goal", "hello", "--notify")
    assert "stops has been idle" in run()[0]


def test_forbidden_text_is_found_by_file_and_never_repeated(bare_box, run):
    bare_box.set("alerts.forbidden_text", '["-x `boom`", ""]')
    assert run(code=2) == []
    bare_box.set("alerts.forbidden_in", "~")
    (bare_box.project / "clean").write_text("x boom")
    assert run() == []
    (bad := bare_box.project / "a b.sh").write_text("echo -x `boom`\r\n")
    assert run() == [defuse(f"Forbidden text is in {bad}")]
    bare_box.set("alerts.forbidden_in", '["~/missing", "~"]')
    (worse := bare_box.project / "c").write_text("-x `boom`")
    assert run(code=2) == [defuse(f"Forbidden text is in {worse}")]


def test_broken_settings_a_failing_job_and_a_broken_roster_are_not_all_clear(bare_box, run):
    bare_box.set("schedule.manager", "built-in")
    with (bare_box.config / "fleet.toml").open("a") as file:
        file.write("\n[restore]\nstager = '1s'\n")
    assert "fleet.toml has a mistake" in run()[0]
    Dummy(bare_box).roster_file.write_text("{")
    run(code=2)
    bare_box.run("fleet", "up")
    until(lambda: "The scheduled job expire fails" in bare_box.run("fleet-stability").stdout)
