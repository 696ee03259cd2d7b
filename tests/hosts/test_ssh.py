import json
import os

import psutil
import pytest

from tests.hosts.network import Network, need
from tests.support.box import Live
from tests.support.dummies import Dummy


@pytest.fixture
def network():
    need("ip", "unshare", "nsenter", "ssh", "sshd")
    with Network(3) as made:
        here, *others = made.machines
        for each in others:
            each.serve_api_inside()
            each.env["CLAUDE_CODE_OAUTH_TOKEN"] = f"fake-token-of-{each.name}"
            each.serve_ssh(here)
        here.configure(ssh=[each.name for each in others], timeout="5s")
        yield made


def test_a_session_is_started_messaged_exited_and_resumed_on_the_host_with_most_room(network):
    here, far, full = network.machines
    far.ok("fleet", "up")
    for machine, cap in ((here, 1), (far, 2), (full, 0)):
        machine.cap(cap)
    text, own = "it's $(touch no) `x`; --json\n\\ é", {"ANTHROPIC_API_KEY": "secret-of-here"}
    started = here.json(
        "start-operator", "one", "--host", "auto", "--goal", text, "--", "--model", "opus", env=own
    )
    assert (started["host"], started["cwd"]) == (far.name, str(far.project))
    live = Live(far, started)
    assert text in live.hears("$(touch no)")
    assert "secret-of-here" not in str(psutil.Process(live.pid).environ())
    assert (
        here.ok("msg", "--host", far.name, "one", f"- {text}", "--wait", "--timeout", "1m") == "ok"
    )
    assert f"from a shell on {os.uname().nodename}]\n- {text}" in live.heard()[-1]
    here.fails(75, "start-operator", "two", "--host", full.name)
    here.fails(1, "msg", "--host", full.name, "one", "hello")
    here.fails(64, "msg", "--host", "stranger", "one", "hello")
    here.fails(
        64, "start-operator", "two", "--host", far.name, "--accept", "test secret-of-here", env=own
    )
    here.fails(64, "msg", "--host", far.name, "one", "use ghp_" + "a" * 36)
    here.ok("session-exit", "--host", far.name, "one")
    assert not live.alive()
    assert here.json("session-resume", "--host", far.name, "one")["sid"] == live.sid


def test_a_silent_host_is_unknown_and_never_empty(network):
    here, far, silent = network.machines
    version = here.ok("claude", "--version").split()[0]
    sids = {each.name: Dummy(each, version=version).sid for each in network.machines}
    far.configure(ssh=[here.name])
    seen = here.json("fleet", "status", "--all-hosts")
    assert {row["sid"] for row in seen["sessions"]} == {*sids.values()}
    assert len(here.json("fleet-deploy")["running"]) == 3
    network.cut_off(silent)
    here.configure(ssh=[far.name, silent.name], timeout="3s")
    commands = (
        "fleet status --all-hosts",
        "fleet top",
        "fleet-deploy",
        f"msg --host {silent.name} x hi",
    )
    running = [here.spawn(*line.split(), "--json") for line in commands]
    status, top, deploy, msg = (
        json.loads(each.communicate()[0].splitlines()[-1]) for each in running
    )
    assert [each.returncode for each in running] == [2] * 4
    for answer in (status, top):
        assert (
            answer["hosts"][-1].items()
            >= {"name": silent.name, "state": "UNKNOWN", "sessions": None}.items()
        )
    assert deploy["state"] == "UNKNOWN"
    assert "whether it ran there is not known" in msg["reason"]
