import json
import re

from tests.support import mac
from tests.support.box import until
from tests.support.dummies import Dummy


def test_it_measures_this_machine_and_writes_that_down(bare_box):
    eldest, _ = Dummy(bare_box), Dummy(bare_box)
    answer = bare_box.json("host-headroom")
    assert (answer["sessions"], answer["eldest_sid"]) == (2, eldest.sid)
    assert 0 < answer["claude_bytes"] < answer["memory"]["total"]
    snapshot = json.loads((bare_box.config / "jobs/host/snapshot.json").read_text())
    assert snapshot.items() <= answer.items()
    assert re.fullmatch(rf"[\d-]+ [\d:]+ HOST {answer['state']} .*\n", bare_box.log("host"))


def test_a_failed_reading_is_logged_and_lets_starts_through_loudly(bare_box):
    mac.set_memory(bare_box)
    mac.program(bare_box.bin, "vm_stat", "exit 1")
    assert "vm_stat failed" in bare_box.fails(2, "host-headroom")
    assert "COULD NOT LOOK" in bare_box.log("host")
    assert not (bare_box.config / "jobs/host/snapshot.json").exists()
    bare_box.fails(2, "session-cap", "check")
    assert "CAP UNCHECKED" in bare_box.fails(0, "start-operator", "one", "-n")
    bare_box.cap(0)
    bare_box.fails(1, "session-cap", "check")


def test_danger_refuses_on_a_fresh_reading_and_over_cap_does_not_lift_it(bare_box):
    mac.set_memory(bare_box, free=0.01)
    assert bare_box.ok("host-headroom").startswith("HOST OK")
    bare_box.ok("session-cap", "check")
    mac.set_memory(bare_box, **mac.PANIC)
    assert bare_box.json("session-cap", "check", code=1)["danger"]
    assert "DANGER" in bare_box.fails(75, "start-operator", "one", "--over-cap")
    (bare_box.config / "fleet.toml").write_text("broken")
    bare_box.fails(75, "start-operator", "one")
    assert not (bare_box.config / "sessions").exists()


def test_a_slow_climb_to_the_panic_refuses_in_time_and_sends_one_alert(bare_box, webhook):
    steps, refused = 16, []
    for step in range(steps + 1):
        gone = step / steps
        free = max(mac.PANIC["free"], 20 - 30 * gone)
        mac.set_memory(bare_box, free=free, compressor=35.6 * gone, inactive=12.2, swap=20 * gone)
        said = bare_box.ok("host-headroom")
        bare_box.ok("fleet-stability")
        refused.append(bare_box.run("start-operator", "one", "-n").returncode == 75)
        assert refused[-1] == said.startswith("HOST DANGER") == bool(webhook.messages)
    assert refused == [False] * 13 + [True] * 4
    assert len(webhook.messages) == 1
    assert "DANGER" in bare_box.ok("fleet", "status").splitlines()[0]

    mac.set_memory(bare_box)
    for _ in range(2):
        bare_box.ok("host-headroom")
        bare_box.ok("fleet-stability")
    assert [m.split(":")[0] for m in webhook.messages[1:]] == ["Cleared"]
    assert "DANGER" not in bare_box.ok("fleet", "status")


def test_a_helpers_print_call_takes_memory_but_no_slot(bare_box):
    bare_box.cap(1)
    bare_box.hold("think")
    bare_box.spawn("claude", "-p", "think", env={"FLEET_HELPER": "1"})
    until(bare_box.api.requests)
    assert bare_box.ok("session-cap", "check") == "OK 0 of 1 sessions"
    assert bare_box.json("host-headroom")["claude_bytes"] > 50 * 2**20
    bare_box.spawn("claude", "-p", "think")
    until(lambda: bare_box.run("session-cap", "check").returncode == 1)
