"""What holds for every agent. Each is the real CLI, on the stand-in API."""

import json
import re
import time
from pathlib import Path

import psutil
import pytest

from fleettools.core import programs
from fleettools.rehearsal.stand_in import Limit, Reply, ServerError, ToolCall, shell
from tests.support import agents
from tests.support.box import Live, until

SHELLS = {
    "claude": shell,
    "codex": lambda line, background=False: ToolCall(
        "exec_command", {"cmd": line, "yield_time_ms": 300 if background else 20_000}
    ),
    "pi": lambda line: ToolCall("bash", {"command": line}),
}
FLAGS = {
    "claude": ["--model", "opus"],
    "codex": ["--sandbox", "danger-full-access"],
    "pi": ["--thinking", "off"],
}


class Agent:
    def __init__(self, box, name):
        self.box, self.name, self.shell = box, name, SHELLS[name]
        if name == "codex":
            agents.add_codex(box, 'model = "stand-in"')
        elif name == "pi":
            agents.add_pi(box)

    def start(self, slug, goal=None, *more, wait=True):
        given = ("--agent", self.name, *(["--goal", goal] if goal else []), *more)
        started = self.box.json("start-operator", slug, *given, "--", *FLAGS[self.name])
        if wait:
            self.box.ok("fleet", "wait", slug)
        return Live(self.box, started)

    def told(self, words):
        """How many prompts have held these words, themselves or in the file that they point to."""

        def whole(prompt):
            pointer = re.fullmatch(r"\[\w+ \w+\] Read (.*) and act on it\.", prompt.split("\n")[-1])
            return Path(pointer[1]).read_text() if pointer else prompt

        return sum(words in whole(request.prompt) for request in self.box.api.requests())

    def row(self, slug):
        return next(row for row in self.box.sessions() if row["task"] == slug)


@pytest.fixture(params=SHELLS)
def agent(request, box):
    return Agent(box, request.param)


def test_a_fleet_of_all_three_is_started_messaged_woken_exited_and_resumed(box):
    fleet = [Agent(box, name) for name in SHELLS]
    box.cap(3)
    sids = [each.start(each.name, f"goal of {each.name}").sid for each in fleet]
    rows = sorted((x["agent"], x["sid"], x["state"], x["context_tokens"]) for x in box.sessions())
    assert rows == [(name, sid, "idle", 1200) for name, sid in zip(SHELLS, sids, strict=True)]
    assert all(row["memory_bytes"] > 50 * 2**20 for row in box.sessions())
    box.fails(75, "start-operator", "fourth", "--agent", "pi")
    for each, sid in zip(fleet, sids, strict=True):
        name, text = each.name, f"/quit @x $(no) !ls\n\tfor {each.name};"
        assert box.ok("msg", name, text, "--wait") == "ok"
        box.ok("nudge", "--sid", name, "--file", flag := box.project / name, f"wake {name}")
        flag.touch()
        until(lambda: each.told(f"wake {name}"))  # noqa: B023
        box.ok("fleet", "wait", name)
        box.ok("session-exit", name)
        assert box.ok("fleet", "last", name) == "ok"
        resumed = Live(box, box.json("session-resume", name))
        box.ok("msg", sid, "back again", "--wait")
        assert (resumed.sid, each.told(text), each.told(f"wake {name}")) == (sid, 1, 1)
        assert f"goal of {name}" in box.api.requests()[-1].history
        (record,) = box.config.glob(f"jobs/sessions/live/{resumed.pid}.json")
        assert FLAGS[name][1] in record.read_text()


def test_a_turn_and_a_draft_are_left_alone_and_mail_waits_for_them(box, agent):
    finish = box.hold("hold on")
    live = agent.start("one", "hold on", wait=False)
    assert agent.row("one")["state"] == "working"
    for refused in (("msg", "one", "now"), ("session-exit", "one")):
        assert "mid-turn" in box.fails(1, *refused)
    box.ok("msg", "--queue", "one", "afterwards")
    finish.set()
    until(lambda: agent.told("afterwards"))
    box.ok("fleet", "wait", "one")
    live.press("-l", "half a thought")
    until(lambda: "half a thought" in live.screen())
    assert "draft" in box.fails(1, "session-exit", "one")
    box.run("msg", "one", "over it")
    assert "half a thought" in live.screen()
    assert (agent.told("half a thought"), agent.told("afterwards")) == (0, 1)


def test_one_with_no_goal_takes_a_message_and_expires_and_mail_brings_it_back(box, agent):
    live = agent.start("one")
    box.ok("msg", "one", "first words", "--wait")
    box.set("session_cap.expire_after", "0s")
    assert "is active" in box.ok("session-cap", "expire", "-n")
    box.ok("fleet", "task", "done", "one")
    until(lambda: box.run("session-cap", "expire") and not live.alive())
    box.ok("msg", "--queue", "one", "come back")
    until(lambda: agent.told("come back"))
    assert agent.row("one")["sid"] == live.sid


def test_it_publishes_its_results_and_is_revived_when_it_dies(box, agent):
    fleet = programs.ours("fleet")
    box.ok("fleet", "task", "register", "one", "--owned-paths", ".", "--result-paths", "out.md")
    live = agent.start("one", "do it", "--accept", "test -s out.md")
    for each in psutil.Process(live.pid).children(recursive=True):
        each.kill()
    live.kill()
    until(lambda: box.run("fleet", "supervise") and len(box.api.requests()) > 1)
    box.ok("fleet", "wait", "one")
    work = agent.shell(f"echo APPROVED > out.md && {fleet} task publish one")
    box.api.script("[message", work, Reply("DONE"))
    assert box.ok("msg", "one", "finish it", "--wait") == "DONE"
    until(lambda: box.run("fleet", "supervise") and box.task("one")["verified_at"])
    assert f"session {live.sid}" in box.ok("fleet", "task", "event", "one")


def test_a_turn_that_failed_is_no_answer(box, agent):
    agent.start("one", "hello")
    box.api.script("[message", ServerError(400))
    assert "could not answer" in box.fails(1, "msg", "one", "again", "--wait")
    assert "ended on an error" in agent.row("one")["evidence"]


def test_pi_is_at_work_while_it_waits_to_try_again_and_while_it_compacts(box):
    pi, settings = Agent(box, "pi"), box.home / ".pi/agent/settings.json"
    slow = {"retry": {"baseDelayMs": 600_000}, "compaction": {"keepRecentTokens": 1}}
    settings.write_text(json.dumps(json.loads(settings.read_text()) | slow))
    live, summarised = pi.start("one", "hello"), box.hold("unused")

    def is_held_at(words):
        until(lambda: words in live.screen())
        entry = json.loads((box.config / f"jobs/sessions/live/{live.pid}.pi").read_text())
        until(lambda: time.time() > entry["statusUpdatedAt"] / 1000 + 2)  # so only the screen says
        assert "mid-turn" in box.fails(1, "session-exit", "one")
        live.press("Escape")
        live.reaches("idle")

    box.api.script("[message", ServerError(503))
    box.ok("msg", "one", "again")
    is_held_at("Retrying")
    box.api.without_tools = lambda _: Reply("a summary", until=summarised)
    live.press("-l", "/compact")
    until(lambda: "/compact" in live.screen())
    live.press("Enter")
    is_held_at("Compacting")


def test_codex_shows_its_dialogs_its_limit_and_its_background_work(box):
    codex, asks = Agent(box, "codex"), {"sandbox_permissions": "require_escalated"}
    box.api.script(
        "ask me", ToolCall("exec_command", {"cmd": "sleep 600", "yield_time_ms": 300} | asks)
    )
    live = Live(box, box.json("start-operator", "one", "--agent", "codex", "--goal", "ask me"))
    live.reaches("waiting")
    assert "dialog" in box.fails(1, "msg", "one", "y")
    live.press("y")
    live.reaches("idle")
    assert "a background shell" in box.fails(1, "session-exit", "one")
    box.api.script("[message", Limit())
    box.ok("msg", "one", "more")
    live.reaches("walled")
    for wired_only in ("self-compact", "drive-gate arm --queue .", "fleet write-guard on ."):
        assert "runs Codex" in box.fails(1, *wired_only.split(), "--sid", "one")
    assert "sandbox hides" in box.fails(2, "fleet", "status", env={"FLEET_AGENT": "pid:[1]"})
    assert codex.row("one")["account"] is None


def test_a_state_that_an_agent_does_not_report_is_unknown_and_never_expires(box):
    live = Agent(box, "pi").start("one", "hello")
    box.ok("fleet", "task", "done", "one")
    box.set("session_cap.expire_after", "0s")
    (box.config / f"jobs/sessions/live/{live.pid}.pi").unlink()
    assert box.json("session-cap", "expire", code=2)["sessions"][0]["fate"] == "unknown"
    assert live.alive()


def test_pi_keeps_its_task_through_new(box):
    live = (pi := Agent(box, "pi")).start("one", "hello")
    fresh = live.sid
    for _ in range(2):
        live.press("-l", "/new")
        until(lambda: "/new" in live.screen())
        live.press("Enter")
        fresh = until(lambda before=fresh: (sid := pi.row("one")["sid"]) != before and sid)
    box.ok("msg", "one", "afresh", "--wait")
    box.ok("session-exit", "one")
    assert box.json("session-resume", "one")["sid"] == fresh


def test_codex_has_its_task_again_after_new_and_operator_here(box):
    live = (codex := Agent(box, "codex")).start("one", "hello")
    live.press("-l", "/new")
    until(lambda: "/new" in live.screen())
    live.press("Enter")
    fresh = until(lambda: (sid := box.sessions()[0]["sid"]) != live.sid and sid)
    box.api.script("and act on it", codex.shell(f"{box.bin}/operator-here one"), Reply("taken"))
    assert box.ok("msg", fresh, "take it", "--wait") == "taken"
    assert "one is yours" in box.api.requests()[-1].history[-500:]
    assert codex.row("one")["sid"] == fresh


def test_only_flags_that_can_be_kept_for_a_resume_are_taken(bare_box):
    for agent, *flags in (
        ("codex", "resume"),
        ("pi", "--api-key", "x"),
        ("codex", "-c", "k=sk-ant-api03-" + "a" * 40),
    ):
        assert "aaaa" not in bare_box.fails(
            64, "start-operator", "one", "--agent", agent, "--", *flags
        )
    assert "npm install" in bare_box.fails(2, "start-operator", "one", "--agent", "pi")
