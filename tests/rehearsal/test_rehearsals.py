import json
import signal
from pathlib import Path

import psutil

from fleettools.rehearsal import e2e
from fleettools.rehearsal.stand_in import Reply
from tests.support.box import until


def sandbox_of(runner):
    """The root of the sandbox that a running command has made, once a session is in it."""

    def find():
        for child in psutil.Process(runner.pid).children():
            if "start-operator" in " ".join(child.cmdline()):
                return Path(child.environ()["HOME"]).parent
        return None

    return until(lambda: _unless_gone(find))


def _unless_gone(look):
    try:
        return look()
    except psutil.Error:
        return None


def left_running(root):
    homes = (_unless_gone(lambda p=p: p.environ().get("HOME")) for p in psutil.process_iter())
    return [home for home in homes if home and home.startswith(str(root))]


def test_the_demo_shows_the_loop_and_leaves_nothing(bare_box, tmp_path):
    runner = bare_box.spawn("fleet", "demo", env={"HOME": str(tmp_path)})
    root = sandbox_of(runner)
    output = runner.communicate()[0]
    assert runner.returncode == 0, output
    assert "REFUSED 3 of 3 sessions" in output
    assert "On the login redirect" in output
    assert (root.exists(), left_running(root), list(tmp_path.iterdir())) == (False, [], [])


def test_an_interrupted_demo_leaves_nothing(bare_box):
    runner = bare_box.spawn("fleet", "demo")
    root = sandbox_of(runner)
    runner.send_signal(signal.SIGTERM)
    assert runner.wait() == 130
    assert (root.exists(), left_running(root)) == (False, [])


def test_e2e_offline_passes_in_its_own_sandbox_and_records_it(bare_box):
    answer = bare_box.json("fleet-e2e", "--offline")
    record = json.loads((bare_box.config / "jobs/fleet-e2e/last-pass-offline.json").read_text())
    assert record["sid"] == answer["sid"]
    assert bare_box.api.requests() == []


def test_e2e_fails_when_the_model_only_claims_to_have_run_it(box):
    box.api.script(e2e.CUE, Reply("I ran it."))
    assert "nonce" in box.fails(1, "fleet-e2e")
    assert not list(box.config.glob("jobs/fleet-e2e/*.json"))
    assert "FAIL" in box.log("fleet-e2e")
    assert box.sessions() == box.json("fleet", "status", "--ended")["sessions"] == []


def test_git_in_the_sandbox_reaches_no_host(bare_box):
    said = bare_box.fails(128, "git", "ls-remote", "ssh://127.0.0.1:1/nothing")
    assert "not allowed" in said
