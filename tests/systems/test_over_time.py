import json

from tests.support import mac
from tests.support.dummies import Dummy, asked, said


def test_controls_tell_flaky_from_failed_and_run_again_on_another_claude_code(box, webhook):
    (folder := box.home / "checks").mkdir()
    mac.program(folder, "steady", "true")
    mac.program(folder, "flaky", 'test -e "$HOME/ran" || { touch "$HOME/ran"; exit 1; }')
    mac.program(folder, "broken", "echo it broke; exit 1")
    box.set("controls.scripts", "~/checks/*")
    found = box.json("fleet-controls", "--if-due", code=1)["controls"]
    assert [each["outcome"] for each in found[3:]] == ["failed", "flaky", "passed"]
    assert all(each["outcome"] in ("passed", "flaky") for each in found[:3])
    assert "checks/broken fails" in webhook.messages[0]
    assert "not due" in box.ok("fleet-controls", "--if-due")

    (box.bin / "claude").unlink()
    mac.program(box.bin, "claude", 'test "$1" = --version && echo 9.0.0')
    box.fails(1, "fleet-controls", "--if-due")
    assert "drill of a turn fails on Claude Code 9.0.0" in webhook.messages[1]


def test_the_bake_remembers_a_week_and_an_unreachable_source_is_a_regression(box):
    box.fails(2, "fleet-bake", "report")
    blind = box.json("fleet-bake", "tick")["regressed"]
    assert all(blind[name][0].startswith("unreachable") for name in ("memory", "walls"))
    (ticks := box.config / "jobs/fleet-bake/ticks.jsonl").write_text(
        json.dumps({"at": 1, "regressed": blind})
    )

    def tick(**memory):
        mac.set_memory(box, **memory)
        for line in ("host-headroom", "session-pulse --snapshot", "fleet-bake tick"):
            box.ok(*line.split())

    tick()
    assert list(box.json("fleet-bake", "report", code=1)["regressed"]) == [
        "controls run",
        "fleet-e2e",
    ]
    now = json.loads(ticks.read_text().splitlines()[-1])["at"]
    for path, record in (
        ("fleet-controls/last.json", {"claude": "1", "controls": []}),
        ("fleet-e2e/last-pass-online.json", {"seconds": 1, "offline": False, "sid": "x"}),
    ):
        (path := box.config / "jobs" / path).parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(record | {"at": now}))
    box.ok("fleet-bake", "report")

    limit = {
        "isApiErrorMessage": True,
        "apiError": "usage_limit_reached",
        "quotaLimits": {"resetsAt": now + 999},
    }
    walled = Dummy(
        box, asked("hi", ago=20_000), said("limit", model="<synthetic>", ago=20_000, **limit)
    )
    tick(**mac.PANIC)
    walled.kill()
    (box.config / "jobs/host/history.json").unlink()
    tick()
    assert box.json("fleet-bake", "report", code=1)["regressed"] == {
        "memory": ["a DANGER reading"],
        "walls": [f"{walled.sid} stays walled"],
    }


def test_controls_start_no_drill_while_memory_is_in_danger(box):
    mac.set_memory(box, **mac.PANIC)
    assert "DANGER" in box.fails(1, "fleet-controls")
    assert not (box.config / "jobs/fleet-controls/last.json").exists()
