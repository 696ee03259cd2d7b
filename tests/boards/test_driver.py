import json

from fleettools.rehearsal.stand_in import Reply, shell
from tests.boards.conftest import items
from tests.support.box import until
from tests.support.dummies import Dummy

SETUP = ("fleet", "board", "driver-setup")


def states(box, *more, code=0):
    rows = box.json(*SETUP, "launch", *more, code=code)["specialists"]
    return {row["name"]: row["fitness"] for row in rows if row["fitness"] != "ready"}


def test_a_real_driver_that_claims_done_at_3_of_5_is_held_until_the_last_merge(
    box, github, plans, webhook
):
    pulls = [github.app.pull() for _ in range(5)]
    plans.publish(items(*(f"A{n}; prs = {n}" for n in range(1, 6))))
    box.ok(*SETUP, "launch", "--start")
    box.set("supervise.rounds", 9)

    def merge(*some):
        for pull in some:
            pull.merge()
        box.ok("fleet", "job", "refresh-tracker")

    def supervised(condition):
        until(lambda: box.run("fleet", "supervise") and condition(), 90)

    merge(*pulls[:3])
    claim = shell("drive-gate arm --task launch; fleet task done launch")
    box.api.script("fleet-driver", claim, Reply("DONE"), shell("drive-gate release"), Reply("DONE"))
    driver = box.start("launch")
    assert "is not shown to be done" in driver.hears("3 of 5 done")
    assert "board:launch" in driver.hears("drive-gate: launch has 1 check to pass")
    merge(pulls[3])
    supervised(lambda: any("4 of 5 done" in news for news in driver.heard()))
    assert box.task("launch")["state"] == "active"
    merge(pulls[4])
    box.api.script("it has merged", Reply("DONE"))
    box.ok("msg", "--queue", "launch", "it has merged")
    supervised(lambda: box.task("launch")["verified_at"])
    merge()
    closures = [each.split()[1] for each in webhook.messages if " is done, " in each]
    assert closures == ["A1", "A2", "A3", "A4", "A5"]


def test_a_bad_reference_is_1_and_one_that_cannot_be_checked_is_2(bare_box, github, plans):
    box, session = bare_box, Dummy(bare_box)
    assert states(box, "--start", code=1)["finisher"] == "bad"
    assert "never started" in box.fails(9, "operator-here", "launch", env=session.env)
    assert "never started" in box.fails(1, "start-operator", "launch", "-n")
    plans.publish(items("A; prs = 1"))
    assert states(box, "--start", code=1) == {"finisher": "bad", "slacker": "bad"}
    box.fails(1, *SETUP, "launch", "--off", "finisher")
    with box.editing("boards/setups/launch.json") as record:
        record["off"] = ["finisher", "slacker"]
    assert states(box, "--start", code=1) == {"finisher": "bad", "slacker": "off"}
    github.app.pull()
    github.limit()
    assert states(box, "--start", code=2) == {
        "finisher": "unchecked",
        "updater": "unchecked",
        "slacker": "off",
    }
    github.before.clear()
    box.ok("fleet", "job", "refresh-tracker", "--pause")
    assert states(box, "--start", code=1)["refresh-tracker"] == "bad"
    box.fails(9, "operator-here", "launch", env=session.env)
    states(box, "--off", "refresh-tracker", "--start")
    box.ok("operator-here", "launch", env=session.env)
    before = plans.tip
    box.ok("fleet", "board", "refresh-tracker")
    assert plans.tip == before


def test_a_driver_cannot_finish_by_taking_items_off_its_board(bare_box, github, plans):
    box, session = bare_box, Dummy(bare_box)
    box.set("boards.known", "[]")
    github.app.pull().merge()
    plans.publish(items("A; prs = 1", "B"))
    start = (*SETUP, "ship", "--board", "launch.toml", "--off", "slacker", "--start")
    box.ok(*start, env=session.env)
    assert json.loads(box.ok("fleet", "config", "boards.known")) == [f"{box.project}/launch.toml"]
    plans.publish(items("A; prs = 1", "B", f"C; prs = '{github.app.pull().name}'"))
    box.ok("fleet", "board", "refresh-tracker")
    box.fails(
        1, "fleet", "board", "updater", "launch", "C", "--pr", 1, "--replacing", 2, env=session.env
    )
    plans.publish(items("A; prs = 1", "B; cancelled = true"))
    box.ok(*start, env=session.env)
    assert "1 of 3 done" in box.fails(1, "fleet", "task", "check", "ship")
    box.ok(*start)
    assert "pass (observed) board:launch" in box.ok("fleet", "task", "check", "ship")
