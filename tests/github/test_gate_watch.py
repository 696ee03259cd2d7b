import json
import sys

import pytest

from tests.support.box import ROOT

LINE = "quality-gate: decided"
WATCH = ("fleet", "github", "gate-watch")
ONE = (*WATCH, "--repo", "acme/app", "--workflow", "gate.yml", "--line", LINE)
SCRIPT = f'##[group]Run ./gate || exit 0\n\x1b[36;1mecho "{LINE}"\x1b[0m\n##[endgroup]\n'


def ran(app, log, conclusion="success", days_ago=0):
    run = app.run(app.push(), "gate.yml", ends=conclusion, ago=days_ago * 86400)
    return app.job(run, "Gate", conclusion, log=log and SCRIPT + log)


def test_each_state(bare_box, github):
    app = github.app

    def state(code):
        return bare_box.json(*ONE, code=code)["gates"][0]["state"]

    assert state(1) == "GONE"
    ran(app, LINE, days_ago=15)
    assert state(1) == "STALE"
    ran(app, "./gate: not found", days_ago=3)
    assert state(1) == "GONE"
    ran(app, f"{LINE} fail", "failure", days_ago=2)
    assert state(0) == "OK"
    crash = ran(app, None, "failure")
    assert state(2) == "UNKNOWN"
    app.logs[crash["id"]] = "Segmentation fault"
    assert state(1) == "FAIL"
    app.workflows["gate.yml"]["state"] = "disabled_inactivity"
    assert state(1) == "GONE"
    github.fail("", 404)
    assert state(2) == "UNKNOWN"


def test_the_window_is_of_time_however_many_runs_that_is_and_no_log_is_read_twice(bare_box, github):
    ran(github.app, LINE, days_ago=1)
    for _ in range(150):
        github.app.run("0" * 40, "gate.yml", ends="skipped")
    for _ in range(5):
        ran(github.app, "nothing to judge")
    assert [bare_box.ok(*ONE)[:2] for _ in range(2)] == ["OK", "OK"]
    assert github.count("/logs") == 6
    assert "GONE" in bare_box.fails(1, *ONE, "--window", "12h")


def test_a_configured_gate_is_logged_and_told_once(bare_box, github, webhook):
    bare_box.fails(2, *WATCH)
    gate = {"repo": "acme/app", "workflow": "gate.yml", "line": LINE, "window": "7d"}
    bare_box.set("github.gates", json.dumps([gate]))
    for _ in range(2):
        bare_box.ok("fleet", "job", "gate-watch")
    assert len(webhook.messages) == 1
    assert "GATES GONE gate.yml" in bare_box.log("gate-watch")


@pytest.mark.parametrize(
    ("head", "code", "words"),
    [
        ("right a\nwrong b\ncrash c\nwrong new", 0, "decided pass"),
        ("right a\nright b\nwrong c", 0, "decided pass"),
        ("wrong a\nwrong b\ncrash c", 1, "flipped to wrong: a"),
        ("right a\ncrash b\ncrash c", 1, "newly crashes: b"),
        ("right a\ncrash c", 1, "has vanished: b"),
        ("", 1, "3 worse"),
    ],
)
def test_the_quality_gate_fails_only_on_what_became_worse(bare_box, head, code, words):
    bare_box.commit(bare_box.project, cases="\ufeffRight a\r\nwrong b\r\n\r\ncrash c\r\n")
    bare_box.commit(bare_box.project, cases=head)
    gate = (sys.executable, ROOT / "canon/recipes/quality-gate")
    assert words in bare_box.fails(code, *gate, "HEAD~1", "cat", "cases")
    assert LINE not in bare_box.fails(2, *gate, "HEAD~1", "true") + bare_box.fails(64, *gate)
    assert len(bare_box.git(bare_box.project, "worktree", "list").splitlines()) == 1
