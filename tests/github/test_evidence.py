"""Each false green is produced, and held."""

import itertools
import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from fleettools.rehearsal.github.repository import ACTIONS
from tests.support.box import ROOT

GATE = ("fleet", "github", "merge-evidence")


@pytest.fixture
def app(github):
    github.app.required = {"Tests": None}
    return github.app


@pytest.fixture
def judge(bare_box):
    def judged(pull, state, words="", *more):
        said = bare_box.fails(0 if state == "ELIGIBLE" else 1, *GATE, pull.name, *more)
        assert said.startswith(f"{state} {pull.name} at {pull.sha}"), said
        assert words in said

    return judged


def green(app, **options):
    app.run((pull := app.pull(**options)).sha, Tests="success")
    return pull


STUBS = {
    "a workflow for docs": lambda app, sha: app.run(sha, "ci-docs.yml", Tests="success"),
    "a job that only echoes": lambda app, sha: app.job(
        app.run(sha, "other.yml"), "Tests", "success", ["Run echo fine"]
    ),
    "a job whose work was skipped": lambda app, sha: app.job(
        app.run(sha, "other.yml"), "Tests", "success", ["Checkout", ("Run make test", "skipped")]
    ),
    "a check that a workflow posted": lambda app, sha: app.job(
        app.run(sha, "other.yml"), "Tests", "success", steps=()
    ),
    "a check that says so": lambda app, sha: app.check(sha, "Tests", "success", title="Skipped"),
    "a status from a person": lambda app, sha: app.status(sha, "Tests", "success", by="author"),
}


def test_a_stub_will_do_for_docs_alone_and_beside_the_real_lane(app, judge):
    for stub in STUBS.values():
        stub(app, (pull := app.pull(["README.md", "app.py"])).sha)
        judge(pull, "MISSING", "the diff changes app.py")
    lane = app.run(pull.sha, Tests=None)
    judge(pull, "PENDING", "is running")
    app.end(lane, "success")
    judge(pull, "ELIGIBLE", "Tests (by ci.yml) passed")
    renamed = {"filename": "app.md", "previous_filename": "app.py"}
    for files, state in (["docs/a.md"], "ELIGIBLE"), ([renamed], "MISSING"), ([], "MISSING"):
        app.run((pull := app.pull(files)).sha, "ci-docs.yml", Tests="success")
        judge(pull, state, "is a stub")


def test_a_stub_that_is_filed_under_the_real_run_does_not_hide_its_failure(app, judge):
    lane = app.run((pull := app.pull(["README.md"])).sha, Tests="failure")
    app.check(pull.sha, "Tests", "success", ACTIONS, run=lane)
    judge(pull, "MISSING", "Tests (by ci.yml) failed")
    app.again(lane, Tests="success")
    judge(pull, "ELIGIBLE")


def test_nothing_is_no_evidence(app, judge):
    judge(pull := app.pull(), "PENDING", "nothing has reported")
    app.run(pull.sha, "lint.yml", Lint="success")
    judge(pull, "MISSING", "Tests never reported")
    app.run(pull.sha, Tests="skipped")
    judge(pull, "MISSING", "was skipped")
    judge(green(app, base="feature/x"), "MISSING", "feature/x requires no check")


def test_evidence_is_for_one_commit_and_one_of_two_like_jobs_is_enough_to_fail(app, judge):
    (pull := green(app)).push()
    judge(pull, "PENDING")
    lane = app.run(pull.sha, Tests="failure")
    app.job(lane, "Tests", "success")
    app.run(pull.sha, Tests="skipped")  # as when a label starts the workflow again
    judge(pull, "MISSING", "failed")


def test_a_named_lane_and_a_named_app_admit_no_other_producer(bare_box, app, judge):
    app.required = {}
    bare_box.set("github.lanes", json.dumps({"Acme/App": {"Tests": "posted:unit-*"}}))
    judge(pull := green(app), "MISSING", "its lane is posted:unit-*")
    app.check(pull.sha, "Tests", "success", ACTIONS, run=app.runs[-1], external_id="unit-1")
    app.run(pull.sha, "slow.yml", Other=None)
    judge(pull, "ELIGIBLE")
    checks = {"required_status_checks": [{"context": "Scan", "integration_id": 5}]}
    app.rules = [{"type": "required_status_checks", "parameters": checks}]
    app.end(app.runs[-1], "success")
    app.check(pull.sha, "Scan", "success")
    judge(pull, "MISSING", "another app")


def test_a_lane_can_name_the_step_that_must_have_run(bare_box, app, judge):
    bare_box.set("github.lanes", json.dumps({"acme/app": {"Tests": "ci.yml#run the tests"}}))
    for ended, state in ("skipped", "MISSING"), ("success", "ELIGIBLE"):
        steps = ["Install", ("Run the tests", ended)]
        app.job(app.run((pull := app.pull()).sha), "Tests", "success", steps)
        judge(pull, state)


def test_ordinary_workflows_are_not_held_and_a_newer_run_outranks_an_older(app, judge):
    app.run((pull := app.pull()).sha, event="push", Tests="cancelled")
    app.job(app.run(pull.sha, Unit="success"), "Tests", "success", [("Run exit 1", "skipped")])
    judge(pull, "ELIGIBLE")
    app.run(pull.sha, Build="failure", Tests="skipped")
    judge(pull, "MISSING", "from an older run")


def test_a_review_counts_only_for_its_own_head_and_from_somebody_with_a_say(app, judge):
    (pull := app.pull()).review()
    app.run(pull.push(), Tests="success")
    judge(pull, "MISSING", "for an older head")
    pull.review(by="passer-by", role="NONE")
    judge(pull, "MISSING", "0 of 1 approval")
    pull.review()
    pull.review("COMMENTED")
    judge(pull, "ELIGIBLE", "1 of 1 approval")
    app.rules = [{"type": "pull_request", "parameters": {"required_approving_review_count": 2}}]
    judge(pull, "MISSING", "1 of 2 approvals")
    pull.review("CHANGES_REQUESTED", by="second", role="CONTRIBUTOR")
    judge(pull, "MISSING", "asked for changes")


def test_what_holds_a_green_pull_request_also_stops_its_merge(app, judge):
    for fields, words in (
        ({"labels": [{"name": "Hold-for-review"}]}, "held by the label"),
        ({"draft": True}, "a draft"),
        ({"mergeable": False}, "conflicts with main"),
        ({"mergeable_state": "blocked"}, "GitHub says that it is blocked"),
    ):
        judge(pull := green(app, **fields), "MISSING", words, "--merge")
        assert not pull.merges


def test_every_page_is_read_and_a_list_that_is_cut_off_is_could_not_look(
    bare_box, github, app, judge
):
    github.page_size = 2
    app.run(
        (pull := app.pull(["a.md", "b.md", "c.py"])).sha,
        "docs.yml",
        A="success",
        B="success",
        Tests="success",
    )
    judge(pull, "MISSING", "changes c.py")
    pull.files.pop()
    assert "only 2 of acme/app#1's 3 files" in bare_box.fails(2, *GATE, pull.name)
    github.cut_off = 1
    assert "cut off" in bare_box.fails(2, *GATE, pull.name)


def test_rules_that_cannot_be_read_are_not_taken_for_none(bare_box, github, app, judge):
    github.fail("/rules/", 403, "Upgrade to GitHub Pro or make this repository public.")
    judge(pull := green(app), "ELIGIBLE")
    github.fail("/rules/", 403, "Resource not accessible by personal access token")
    bare_box.fails(2, *GATE, pull.name)


def test_a_merge_is_pinned_to_the_commit_that_was_judged_and_is_read_back(bare_box, github, app):
    pull = green(app)
    assert "and not" in bare_box.fails(
        1, *GATE, pull.name, "--merge", "--sha", app.tips["main"][:8]
    )
    bare_box.fails(64, *GATE, pull.name, "--merge", "--sha", "")
    assert bare_box.json(*GATE, pull.name, "--merge", "-n")["state"] == "eligible"
    github.before["/merge$"] = pull.push
    assert "Head branch was modified" in bare_box.fails(1, *GATE, pull.name, "--merge")
    assert not pull.merges
    github.before.clear()
    app.run(pull.sha, Tests="success")
    for _ in range(2):
        assert bare_box.json(*GATE, pull.name, "--merge")["merge_commit"] == app.tips["main"]
    assert pull.merges == ["squash"]


def test_a_push_while_the_evidence_is_read_makes_it_pending(bare_box, github, app):
    github.before["/reviews$"] = (pull := green(app)).push
    assert "changed while" in bare_box.fails(1, *GATE, pull.name)


def test_a_merge_whose_answer_is_lost_is_found_by_reading_back(bare_box, github, app):
    github.before["merge$"] = (pull := green(app)).merge
    github.fail("/merge$", 502, "Bad Gateway")
    assert bare_box.json(*GATE, pull.name, "--merge")["merge_commit"] == app.tips["main"]


def test_merges_go_one_at_a_time(bare_box, github, app):
    pulls = [green(app) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda pull: bare_box.ok(*GATE, pull.name, "--merge"), pulls))
    numbers = [found[1] for path, _ in github.asked if (found := re.search(r"pulls/(\d)", path))]
    assert len([*itertools.groupby(numbers)]) == 4


def test_no_time_is_ever_read():
    for name in ("github/evidence.py", "github/stubs.py", "observe/github/checks.py"):
        assert not re.search(r"_at\b|import time", (ROOT / "fleettools" / name).read_text())
