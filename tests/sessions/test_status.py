import sys

from fleettools.rehearsal.stand_in import Reply, shell
from tests.support.box import until
from tests.support.dummies import Dummy, asked, said, turn_end


def test_whoever_needs_a_person_comes_first_longest_first(bare_box):
    Dummy(bare_box, name="busy", status="busy")
    Dummy(bare_box, asked("x"), said("y", tokens=84_000), turn_end(), name="resting")
    Dummy(bare_box, name="recent", status="waiting", waitingFor="input needed", ago=5)
    Dummy(bare_box, name="longest", status="waiting", waitingFor="permission prompt", ago=600)
    assert [row["name"] for row in bare_box.sessions()] == ["longest", "recent", "resting", "busy"]
    lines = bare_box.ok("fleet", "status").splitlines()
    assert "2 waiting for you" in lines[0]
    assert lines[5].split()[:3] == ["longest", "waiting", "10m"]
    assert "84k" in lines[7].split()


def test_an_empty_fleet_is_ok(bare_box):
    assert bare_box.json("fleet", "status")["sessions"] == []


def test_memory_includes_children(box):
    hog = f"{sys.executable} -c 'import time; x = b\"x\" * 2**29; time.sleep(600)'"
    box.api.script("grow", shell(hog, background=True))
    session = box.start("one", "--goal", "grow")
    until(lambda: session.row()["memory_bytes"] > 2**29)


def test_the_branch_is_the_current_one(bare_box):
    bare_box.ok("git", "init", "-b", "feature/x")
    (deep := bare_box.project / "a/b").mkdir(parents=True)
    Dummy(bare_box, cwd=str(deep))
    assert bare_box.sessions()[0]["branch"] == "feature/x"


def test_a_sessions_text_is_text_and_colour_is_for_terminals(bare_box):
    Dummy(bare_box, name="[/x][wip]\x1b[2J\nz")
    assert "\x1b" not in bare_box.ok("fleet", "status")
    code, shown = bare_box.at_terminal("fleet status")
    assert (code, "[/x][wip]\ufffd[2J z" in shown) == (0, True)


def test_a_narrow_terminal_keeps_each_session_on_one_line(bare_box):
    Dummy(bare_box, name="fix-login")
    pane = bare_box.terminal("fleet status; cat", width=80)
    shown = until(lambda: "fix-login" in (text := bare_box.screen(pane)) and text)
    assert shown.strip().splitlines()[-1].split()[:2] == ["fix-login", "idle"]


def test_ended_gives_each_departures_reason(box):
    names = ("typed", "closed", "asked")
    typed, closed, _ = (box.start(name, "--goal", "hello") for name in names)
    typed.enter("/exit")
    closed.tmux.cmd("kill-pane", "-t", closed.pane)
    box.ok("session-exit", "asked")
    until(lambda: not typed.alive() and not closed.alive())
    ended = box.json("fleet", "status", "--ended")["sessions"]
    assert {row["name"]: row["reason"] for row in ended} == {
        "typed": "exited",
        "closed": "its tmux pane was closed",
        "asked": "left through session-exit",
    }
    assert f"session-resume {typed.sid}" in box.ok("fleet", "status", "--ended")


def test_ctx_and_last_before_and_straight_after_a_real_compact(box):
    box.api.script("fill", Reply("full", context_tokens=150_000))
    session = box.start("one")
    assert box.json("fleet", "ctx", "one")["context_tokens"] == 0
    box.fails(1, "fleet", "last", "one")
    box.ok("msg", "one", "warm up", "--wait")
    box.ok("msg", "one", "fill", "--wait")
    found = box.json("fleet", "ctx", "one")
    assert found["context_tokens"] == 150_000
    assert found["percent"] == 100 * 150_000 / found["context_window"]
    session.enter("/compact")
    until(lambda: "Compacted" in session.screen())
    until(lambda: 0 < box.json("fleet", "ctx", "one")["context_tokens"] < 50_000)
    box.ok("session-exit", "one")
    assert box.ok("fleet", "last", "one") == "full"
