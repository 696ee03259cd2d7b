"""What every tool promises, whatever it does."""

import json
import os
import signal
import subprocess
import sys
import tomllib

import pytest

from fleettools import menu
from fleettools.cli import TOOLS
from fleettools.core import command
from tests.support import forked
from tests.support.box import ROOT, until
from tests.support.commands import every_command
from tests.support.dummies import Dummy, asked, said
from tests.support.tour import Step


def test_the_scripts_the_links_and_the_help_name_the_same_tools():
    scripts = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]
    assert scripts.keys() - {"fleet-hook"} == TOOLS.keys() == set(os.listdir(ROOT / "bin"))
    listed = " ".join(menu.BY_TASK.values()).split()
    assert sorted(listed) == sorted((TOOLS | menu.SUBCOMMANDS).keys() - {"fleet"})


def test_every_command_has_an_example_and_exits_64_on_wrong_usage(bare_box):
    for path in map(str.split, every_command()):
        helped = forked.run(bare_box, Step([*path, "--help"]))
        assert (helped.code, "Example:" in helped.said) == (0, True), path
        wrong = forked.run(bare_box, Step([*path, "--no-such-option", "--json"]))
        assert (wrong.code, json.loads(wrong.said)["verdict"]) == (64, "wrong-usage"), path


def test_a_crash_is_could_not_look_and_leaves_a_trace(tmp_path, capsys):
    @command.command(example="")
    def crash():
        raise KeyError("boom")

    assert command.run(crash, "crash", ["--json"]) == 2
    assert json.loads(capsys.readouterr().out)["verdict"] == "could-not-look"
    assert "KeyError: 'boom'" in (tmp_path / ".claude/jobs/crash/crash.log").read_text()


def test_an_import_error_is_could_not_look(bare_box, tmp_path):
    (tmp_path / "click.py").write_text("raise ImportError('half installed')")
    answer = bare_box.json("session-cap", "check", code=2, env={"PYTHONPATH": str(tmp_path)})
    assert "half installed" in answer["reason"]


def test_ctrl_c_does_not_read_as_a_refusal(bare_box):
    busy = Dummy(bare_box, status="busy")
    pane = bare_box.terminal(f"trap : INT; fleet wait {busy.sid}; echo exit=$?; cat")
    until(lambda: "Waiting for" in bare_box.screen(pane))
    bare_box.ok("tmux", "send-keys", "-t", pane, "C-c")
    until(lambda: f"exit={128 + signal.SIGINT}" in bare_box.screen(pane))


def test_a_closed_pipe_does_not_change_the_verdict(bare_box):
    talker = Dummy(bare_box, asked("hi"), said("long " * 100_000))
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(["fleet", "last", talker.sid], env=bare_box.env, stdout=writer)
    os.close(writer)
    assert done.returncode == 0


@pytest.mark.parametrize("line", ["session-cap check", "fleet status --json"])
def test_the_checks_load_no_heavy_library(bare_box, line):
    Dummy(bare_box, asked("hi"), said("hello"))
    done = bare_box.run(*line.split(), env={"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {row.rpartition("|")[2].strip() for row in done.stderr.splitlines()}
    heavy = {"rich", "filelock", "libtmux", "tomlkit"}
    assert "click" in loaded
    assert not loaded & (heavy | {"psutil"} if sys.platform == "linux" else heavy)


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_completion_covers_every_tool(bare_box, shell):
    script = bare_box.ok("fleet", "completion", shell)
    assert all(command.completion_variable(name) in script for name in TOOLS)


def test_completion_offers_uuids_described_by_name(bare_box):
    session = Dummy(bare_box, name="fix-login")
    env = {"_MSG_COMPLETE": "zsh_complete", "COMP_WORDS": "msg ", "COMP_CWORD": "1"}
    assert bare_box.ok("msg", env=env).split("\n") == ["plain", session.sid, "fix-login"]
    env = {"_FLEET_COMPLETE": "bash_complete", "COMP_WORDS": "fleet last ", "COMP_CWORD": "2"}
    assert bare_box.ok("fleet", env=env) == f"plain,{session.sid}"
