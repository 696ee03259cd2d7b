import os
import shutil
import signal

import pytest

from fleettools.rehearsal.stand_in import ToolCall
from tests.support.box import Live, until


@pytest.fixture
def box(box):
    box.set("restore.stagger", "0s")
    return box


def kill_tmux(box, how=signal.SIGKILL):
    os.kill(box.tmux_pid, how)
    until(lambda: not box.sessions())


def places(box):
    listing = box.ok("tmux", "-u", "lsp", "-aF", "#{pane_id} #{session_name}/#{window_name}")
    names = dict(line.split(" ", 1) for line in listing.splitlines())
    return {row["sid"]: names[row["pane"]] for row in box.sessions()}


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_five_conversations_come_back_in_their_places_after_tmux_dies(box, webhook, how):
    one, two, cleared = (box.start(name, "--goal", f"I am {name}") for name in ("a", "b", "c"))
    busy, _ = box.busy("busy")
    typed = box.by_hand(prompt="I am typed")
    cleared.sid = cleared.switch("/clear")
    box.ok("msg", "c", "I am new", "--wait")
    box.ok("tmux", "rename-session", "-t", one.pane, "my ##{work}\\;")
    box.ok("tmux", "rename-window", "-t", typed.pane, "--", "-é ##S")
    box.ok(
        "tmux",
        "move-window",
        "-s",
        two.pane,
        "-t",
        box.ok("tmux", "display", "-pt", one.pane, "#{session_id}:"),
    )
    for gone_on_purpose in ("left", "closed"):
        session = box.start(gone_on_purpose, "--goal", "hello")
    box.ok("session-exit", "left")
    box.ok("tmux", "kill-pane", "-t", session.pane)
    until(lambda: not session.alive())
    box.ok("session-pulse", "--snapshot")
    before = places(box)
    assert before[two.sid] == "my #{work};/b"
    assert box.json("fleet", "restore")["sessions"] == []

    kill_tmux(box, how)
    assert box.ok("fleet", "status").startswith("5 conversations can be restored")
    for _ in range(2):
        box.ok("fleet-stability")
    assert len(webhook.messages) == 1
    assert "would restore 5 of 5" in box.ok("fleet", "restore", "-n")
    assert box.sessions() == []

    restored = box.json("fleet", "restore", "--continue")["sessions"]
    assert places(box) == before
    assert [row["sid"] for row in restored if row["continued"]] == [busy.sid]
    assert "cut off in the middle of a turn" in until(lambda: busy.heard()[1:])[0]
    assert len(one.heard()) == 1
    for session, words in ((one, "I am a"), (cleared, "I am new"), (typed, "I am typed")):
        box.ok("msg", session.sid, "who are you?", "--wait")
        assert words in box.api.requests(session.sid)[-1].history
    assert box.json("fleet", "status")["restorable"] == 0
    box.ok("session-exit", "a")
    assert box.json("fleet", "restore")["sessions"] == []


def test_it_keeps_to_the_cap_and_the_rest_stay_on_offer_until_forgotten(box):
    for name in "abc":
        box.start(name, "--goal", "hello")
    box.start("blank")
    kill_tmux(box)
    box.cap(0)
    box.fails(75, "fleet", "restore")
    box.cap(2)
    assert "would restore 2 of 3" in box.fails(1, "fleet", "restore", "-n")
    assert "restored 2 of 3" in box.fails(1, "fleet", "restore")
    assert box.json("fleet", "status")["restorable"] == 1
    box.ok("fleet", "restore", "--forget")
    assert box.json("fleet", "status")["restorable"] == 0
    box.ok("session-resume", "c", "--over-cap")


def test_after_a_power_cut_no_hook_has_run_and_the_socket_folder_has_gone(box):
    earlier, inside = (box.start(name, "--goal", "hello") for name in ("earlier", "inside"))
    earlier.kill()
    with box.editing(f"sessions/live/{earlier.pid}.json") as record:
        record["seen_at"] -= 60
    box.ok("session-pulse", "--snapshot")  # tmux has outlived this one
    inside.kill()
    kill_tmux(box)
    with box.editing(f"sessions/live/{inside.pid}.json") as record:
        record["seen_at"] = 1
    shutil.rmtree(box.tmux.socket_path.parent)
    (row,) = box.json("fleet", "restore")["sessions"]
    assert Live(box, *box.sessions()).sid == row["sid"] == inside.sid


def test_one_outside_tmux_is_lost_only_with_the_machine(box):
    session = box.start("one", "--goal", "hello")
    session.kill()
    for seen_at, restorable in ((None, 0), (1, 1)):
        with box.editing(f"sessions/live/{session.pid}.json") as record:
            record |= {"place": None, "seen_at": seen_at or record["seen_at"]}
        assert box.json("fleet", "status")["restorable"] == restorable


def test_a_session_comes_back_in_its_last_mode_and_with_its_cron(box):
    box.api.script("remind", ToolCall("CronCreate", {"cron": "7 3 * * *", "prompt": "tick"}))
    session = box.start("one", "--goal", "remind", "--", "--dangerously-skip-permissions")
    for _ in range(5):
        if "plan mode on" not in (before := session.screen()):
            session.press("BTab")
            until(lambda shown=before: session.screen() != shown)
    box.hold("think")
    session.enter("think")
    until(lambda: any("think" in news for news in session.heard()))
    kill_tmux(box)
    box.ok("fleet", "restore")
    again = Live(box, *box.sessions())
    assert "plan mode on" in again.screen()
    assert again.row()["wakes"] == ["a cron (7 3 * * *)"]


def test_a_session_can_neither_restore_nor_thaw(box):
    session = box.start("one")
    box.ok("fleet", "freeze")
    for line in ("fleet restore", "fleet thaw"):
        assert "is for a person" in box.inside(session, line)[1]
    assert box.json("fleet", "status")["frozen"]


def test_a_conversation_whose_task_has_been_started_again_stays_away(box):
    first, _ = box.busy("one")
    os.kill(box.tmux_pid, signal.SIGKILL)
    until(lambda: not first.alive())
    second = box.start("one", "--goal", "hello")
    box.ok("fleet", "restore", "--continue")
    assert [row["sid"] for row in box.sessions()] == [second.sid]
