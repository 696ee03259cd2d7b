import json
import os
from pathlib import Path

import pytest

from fleettools.core import programs
from fleettools.lane_scratch import shell as shell_lines
from fleettools.rehearsal.stand_in import Reply, ToolCall, shell
from tests.support.box import until
from tests.support.dummies import Dummy
from tests.support.tour import event


def write(path, text="text"):
    return ToolCall("Write", {"file_path": str(path), "content": text})


@pytest.fixture
def box(box):
    box.settings(permissions={"defaultMode": "default", "allow": ["Bash", "Write", "Edit"]})
    return box


@pytest.mark.parametrize(
    ("line", "found"),
    [
        ("echo hi > a 2>&1; cat x >>/t/b", "/w/a /t/b+"),
        ("cd /t && make 2>err | tee -a log", "/t/err /t/log+"),
        ('S=/t; echo x >"$S/a b" &>${S}/c', "/t/a b /t/c"),
        ("cat > a <<'END'\nit's > not\nEND\necho >| b", "/w/a /w/b"),
        ("for i in 1; do tee a <<< x; done", "/w/a"),
        ("echo '>' a \"> b\" \\> c # > d", ""),
        ('echo > "$(lane-scratch x)/a"; cd "$X"; echo > b', ""),
    ],
)
def test_what_a_shell_line_writes(line, found):
    assert (
        " ".join(path + "+" * appends for path, appends in shell_lines.written(line, "/w")) == found
    )


def test_two_sub_agents_that_both_write_pr_body_lose_nothing(box):
    session = box.start("one", "--goal", "hello")
    assert "no write has been recorded" in box.fails(2, "lane-scratch", "--check", "--sid", "one")
    assert box.inside(session, "lane-scratch A; lane-scratch B; lane-scratch A")[0] == 0
    root = Path(box.ok("lane-scratch", "--root", "--sid", "one"))
    assert root.name == "scratchpad"
    own = {name: root / "lanes" / name / "pr-body.md" for name in "AB"}
    heard = {"A": [], "B": []}

    def b_meddles():
        until(own["A"].exists)
        return shell('echo B > "$(lane-scratch A)/pr-body.md"')

    steps = {
        "A": iter([lambda: write(root / "pr-body.md", "A"), lambda: write(own["A"], "A")]),
        "B": iter(
            [
                lambda: shell(f"cd {root}; echo B > pr-body.md"),
                b_meddles,
                lambda: write(own["B"], "B"),
            ]
        ),
    }
    agents = iter(ToolCall("Agent", {"description": n, "prompt": f"lane-{n}"}) for n in "AB")

    def step(request):
        if "share it out" in request.history:
            return next(agents, Reply("ok"))
        name = "A" if "lane-A" in request.history else "B"
        heard[name].append(request.news)
        return next(steps[name], lambda: Reply("written"))()

    box.api.script("share it out", *[step] * 20)
    box.ok("msg", "one", "share it out")
    until(own["B"].exists)
    assert {name: path.read_text() for name, path in own.items()} == {"A": "A", "B": "B"}
    assert not (root / "pr-body.md").exists()
    assert all(f"{root}/lanes/ITEM/pr-body.md" in news[1] for news in heard.values())
    assert "was written by sub-agent a" in heard["B"][2]
    assert box.json("lane-scratch", "--check", "--sid", "one")["refused"] == 3
    box.fails(1, "lane-scratch", "a", "--sid", "one")
    box.fails(64, "lane-scratch", "../x", "--sid", "one")


def test_with_no_folder_from_claude_code_it_is_ours_and_an_unknown_writer_is_allowed(box):
    session = Dummy(box)
    lane = Path(box.ok("lane-scratch", "A", env=session.env))
    assert (lane.is_relative_to(box.root / "tmp"), lane.stat().st_mode & 0o777) == (True, 0o700)

    def hook(**writer):
        call = {"tool_name": "Write", "tool_input": {"file_path": str(lane / "x")}, "cwd": "/"}
        payload = call | {"hook_event_name": "PreToolUse", "session_id": session.sid} | writer
        return box.ok(programs.ours("fleet-hook"), stdin=json.dumps(payload), env=session.env)

    (lane / "x").touch()
    assert "who wrote it is not known" in hook(agent_id="a1")
    assert hook() == hook() == ""
    assert "the main session" in hook(agent_id="a1")
    box.ok("lane-scratch", "--check", env=session.env)
    assert hook(agent_id=None) == ""
    assert "may have been overwritten" in box.fails(1, "lane-scratch", "--check", env=session.env)


def test_the_architect_cannot_write_its_project_but_for_git_and_a_bypass(box):
    box.commit(box.project)
    (box.home / "link").symlink_to(box.project)
    other = box.start("other")
    box.ok("start-architect")
    assert "live session" in box.fails(1, "start-architect")

    def wrote(target, path):
        box.api.script(cue := f"write {path} {len(box.api.requests())}", write(path))
        box.ok("msg", target, cue, "--wait")
        box.ok("fleet", "wait", target)
        return path.exists()

    assert not wrote("architect", box.project / "a")
    assert not wrote("architect", box.home / "link/new/b")
    assert wrote("architect", box.home / "project-notes")
    assert wrote(other.sid, box.project / "c")
    bypass = ("fleet", "write-guard", "bypass", "--sid", "architect", "--reason", "notes")
    box.fails(64, *bypass, "a", "--for", "2d")
    box.ok(*bypass, "a", "--for", "1h")
    box.ok(*bypass, "d", "--for", "0s")
    assert [wrote("architect", box.project / name) for name in "abd"] == [True, False, False]
    assert f"BYPASSED for {box.project}/a: notes" in box.log("write-guard")

    pid = str(box.json("find-pane", "architect")["pid"])
    call = {
        "tool_name": "Edit",
        "tool_input": {"file_path": ".git/info/exclude"},
        "session_id": "x",
    }
    payload = json.dumps(call | {"hook_event_name": "PreToolUse", "cwd": str(box.project)})
    assert box.ok(programs.ours("fleet-hook"), stdin=payload, env={"CLAUDE_PID": pid}) == ""
    box.ok("fleet", "write-guard", "off", "--sid", "architect")
    assert wrote("architect", box.project / "e")


@pytest.mark.parametrize(
    "flags",
    [["--safe-mode"], ["--setting-sources=project"], ['--settings={"disableAllHooks":true}']],
)
def test_no_guard_is_promised_to_a_session_that_runs_no_hooks(box, flags):
    assert "turns that off" in box.fails(1, "start-architect", "-n", "--", *flags)


def test_the_hook_finds_its_session_when_claude_code_does_not_name_it(box):
    session = Dummy(box, pid=os.getpid())
    box.ok("fleet", "write-guard", "on", ".", "--sid", session.sid)
    hooks = json.loads((box.config / "settings.json").read_text())["hooks"]["PreToolUse"]
    call = event(box, session, "PreToolUse", tool_name="Write", tool_input={"file_path": "x"})
    assert "deny" in box.ok("sh", "-c", hooks[0]["hooks"][0]["command"], stdin=call)
