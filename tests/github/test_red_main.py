import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.box import until
from tests.support.dummies import Dummy

RED_MAIN = ("fleet", "github", "red-main")
INCIDENT = "red-main/repos/acme+app.json"


@pytest.fixture
def sweep(bare_box, github):
    bare_box.set("github.repos", "acme/app")

    def swept(code=0):
        began, answer = time.time(), bare_box.json(*RED_MAIN, code=code)
        status = json.loads((bare_box.config / "jobs/red-main/status.json").read_text())
        assert status["at"] > began
        return answer["repos"]["acme/app"]

    return swept


@pytest.fixture
def checkout(box):
    box.commit(origin := box.home / "acme/app", file="old")
    box.git(box.home, "clone", origin, box.project)
    box.commit(origin, file="broken")
    box.set("github.fix_in", json.dumps({"acme/app": "~/project"}))


def volunteer(box, slug):
    box.ok("operator-here", slug, env=(session := Dummy(box)).env)
    return session


def test_one_incident_lasts_until_the_workflow_that_failed_is_green(
    bare_box, github, sweep, webhook
):
    app = github.app
    assert sweep(2)["state"] == "unknown"
    app.main("success")
    assert sweep()["state"] == "green"
    app.again(red := app.main("failure"), Tests=None)
    since = sweep()["since"]
    for not_green in (
        lambda: app.run(app.push(), event="push", Docs="success", Tests="skipped"),
        lambda: app.end(red, "cancelled"),
        lambda: app.main("failure"),
        lambda: app.main("success", "docs.yml"),
        lambda: app.run(app.tips["main"], event="schedule", Tests="success"),
        lambda: [app.main("success", "docs.yml") for _ in range(100)],
    ):
        not_green()
        assert (found := sweep())["state"] == "red"
        assert found["since"] == since
    app.main("success")
    assert bare_box.ok(*RED_MAIN, "status").startswith("GREEN")
    github.limit()
    assert sweep(2)["since"] == since
    github.before.clear()
    assert [sweep()["state"], sweep()["state"]] == ["green", "green"]
    assert ["nobody has it" in webhook.messages[0], "green again" in webhook.messages[1]] == [
        True
    ] * 2
    assert len(webhook.messages) == 2


def test_twenty_sweeps_at_once_start_one_fixer(box, github, sweep, checkout, webhook):
    github.app.main("failure")
    with ThreadPoolExecutor(20) as pool:
        owners = {found["owner"] for found in pool.map(lambda _: sweep(), range(20))}
    (fixer,) = box.sessions()
    assert owners == {fixer["name"]}
    assert "fleet-fixer" in box.api.requests(fixer["sid"])[0].prompt
    assert (box.config / "skills/fleet-fixer/SKILL.md").exists()
    assert (box.home / "project.worktrees" / fixer["name"] / "file").read_text() == "broken"
    assert len(webhook.messages) == 1
    assert f"{fixer['name']} is fixing it" in webhook.messages[0]
    box.fails(1, "fleet", "task", "check", fixer["name"])
    github.app.main("success")
    box.ok("fleet", "task", "check", fixer["name"])
    assert sweep()["owner"] is None
    assert len(webhook.messages) == 2


def test_the_cap_spends_no_attempt_and_two_fixers_are_all_there_are(
    box, github, sweep, checkout, webhook
):
    github.app.main("failure")
    box.ok("fleet", "freeze")
    assert sweep()["owner"] is None
    box.ok("fleet", "thaw")
    box.cap(0)
    for _ in range(3):
        assert [sweep()["owner"], sweep()["owner"]] == [None, None]
        with box.editing(INCIDENT) as record:
            record["incident"]["turned_away_at"] -= 301
    assert box.log("red-main").count("TURNED AWAY") == 3
    assert sum("the cap has no room" in message for message in webhook.messages) == 1
    box.cap(5)
    first = sweep()["owner"]
    box.ok(*RED_MAIN, "release")
    assert sweep()["owner"] is None
    until(lambda: any("no longer the fixer" in each.news for each in box.api.requests()))
    box.ok("fleet", "task", "abandon", first)
    fix = github.app.main(None)
    assert sweep()["owner"] is None
    github.app.end(fix, "failure")
    box.ok("fleet", "task", "abandon", sweep()["owner"])
    assert sweep()["owner"] is None
    assert "2 fixers have not mended it" in webhook.messages[-1]


def test_a_persons_fixer_is_adopted_and_keeps_its_claim_while_parked(
    box, github, sweep, checkout, webhook
):
    github.app.main("failure")
    session = volunteer(box, "red-main-by-hand")
    assert sweep()["owner_sid"] == session.sid
    box.ok("fleet", "task", "park", "red-main-by-hand")
    session.kill()
    with box.editing(INCIDENT) as record:
        record["incident"]["owner_seen_at"] -= 86400
    assert sweep()["owner"] == "red-main-by-hand"
    assert "parked" in webhook.messages[-1]
    assert not box.sessions()


def test_one_claim_which_only_its_holder_or_a_person_releases(bare_box, github, sweep, webhook):
    box, (one, two) = bare_box, (volunteer(bare_box, slug) for slug in ("one", "two"))
    github.app.main("success")
    assert "nothing to claim" in box.fails(1, *RED_MAIN, "claim", env=one.env)
    github.app.main("failure")
    box.ok(*RED_MAIN, "claim", "-n", env=two.env)
    box.ok(*RED_MAIN, "claim", env=one.env)
    assert "one is fixing" in box.fails(1, *RED_MAIN, "claim", env=two.env)
    box.fails(1, *RED_MAIN, "release", env=two.env)
    assert "one is fixing it" in box.fails(1, *RED_MAIN, "status")
    box.ok(*RED_MAIN, "release", env=one.env)
    two.kill()
    box.ok(*RED_MAIN, "claim", "two")
    assert sweep()["owner"] == "two"
    assert not webhook.messages, "no session is bound"
    with box.editing(INCIDENT) as record:
        record["incident"]["owner_seen_at"] -= 1801
    assert sweep()["owner"] is None


def test_its_jobs_are_off_until_a_repository_is_named(bare_box, github):
    def loaded():
        return json.loads((bare_box.config / "jobs/scheduler/loaded.json").read_text())["jobs"]

    bare_box.set("schedule.manager", "built-in")
    bare_box.ok("fleet", "up")
    assert not {"red-main", "gate-watch", "review-sub"} & {*loaded()}
    assert "OWNER/REPO" in bare_box.fails(64, "fleet", "config", "github.repos", "app")
    github.app.main("success")
    bare_box.set("github.repos", "acme/app")
    until(lambda: "GREEN" in bare_box.log("red-main"))
