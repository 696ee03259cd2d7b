import json

from fleettools.rehearsal.github.repository import moment
from tests.support.box import until

WAIT = ("fleet", "github", "ci-wait", "--every", "0.05")


def after_two_looks(github, waiting):
    asked = github.count("/check-runs")
    until(lambda: github.count("/check-runs") >= asked + 3 or waiting.poll() is not None)
    assert waiting.poll() is None, waiting.stdout.read()


def test_it_waits_for_the_checks_of_the_exact_head_to_exist_and_then_to_end(bare_box, github):
    app, pull = github.app, github.app.pull()
    app.required = {"Scan": None}
    app.run(pull.sha, Tests="success")
    pull.push()
    waiting = bare_box.spawn(*WAIT, pull.name, "--json")
    after_two_looks(github, waiting)
    run = app.run(pull.sha, ends=None, Lint="success")  # its next job has no check yet
    scan = app.check(pull.sha, "Scan", "success")
    after_two_looks(github, waiting)
    app.check_runs.remove(scan)
    after_two_looks(github, waiting)
    app.end(run, "success")
    after_two_looks(github, waiting)
    app.check_runs.append(scan)
    answer = json.loads(waiting.communicate()[0])
    assert (answer["state"], answer["event"], answer["sha"]) == ("green", "pull_request", pull.sha)


def test_no_checks_and_only_skipped_ones_are_not_green(bare_box, github):
    pull = github.app.pull()
    assert "no check exists" in bare_box.fails(2, *WAIT, pull.name, "--appear", "0")
    run = github.app.run(pull.sha, Tests=None)
    assert "running" in bare_box.fails(2, *WAIT, pull.name, "--timeout", "0")
    github.app.end(run, "skipped")
    assert bare_box.json(*WAIT, pull.name, code=1)["state"] == "skipped"
    github.app.required = {"Tests": None}
    github.app.run(pull.sha, "labels.yml", Label="success")
    assert bare_box.json(*WAIT, pull.name, code=1)["state"] == "skipped"
    github.app.run(pull.sha, "broken.yml", ends="failure")
    assert "failed: broken.yml" in bare_box.fails(1, *WAIT, pull.name)


def test_a_green_that_is_the_old_heads_is_not_believed(bare_box, github):
    github.app.run((pull := github.app.pull()).sha, Tests="success")
    assert "its head is" in bare_box.fails(2, *WAIT, pull.name, "--sha", "f" * 40, "--appear", "0")

    def the_push_shows():
        github.before.clear()
        github.app.run(pull.push(), Tests="failure")

    github.before["/branches/"] = the_push_shows
    assert bare_box.json(*WAIT, pull.name, code=1)["sha"] == pull.sha


def test_after_a_merge_only_the_push_run_on_the_new_tip_counts(bare_box, github):
    app, pull = github.app, github.app.pull()
    app.run(pull.sha, Tests="success")
    app.run(tip := pull.merge(), "nightly.yml", "schedule", Tests="success")
    app.check(tip, "Scan", "success")
    assert "no push run exists" in bare_box.fails(2, *WAIT, pull.name, "--appear", "0")
    run = app.run(tip, event="push", Tests="failure")
    assert f"red: push on {tip}" in bare_box.fails(1, *WAIT, pull.name)
    by_commit = (*WAIT, "--repo", "acme/app", "--sha", tip[:7], "--event")
    assert bare_box.json(*by_commit, "schedule")["sha"] == tip
    app.again(run, Tests="cancelled")
    app.main("success", "docs.yml")
    assert "cancelled" in bare_box.fails(1, *WAIT, pull.name)
    later = app.main("success")
    assert bare_box.json(*WAIT, pull.name)["sha"] == later["head_sha"]


def test_the_third_red_in_a_row_with_one_signature_says_to_fix_the_flake(bare_box, github):
    app, pull = github.app, github.app.pull()
    run = app.run(pull.sha)

    def flaky(message):
        if message:
            job = app.again(run, Tests="failure")[0]["id"]
            app.annotations[job] = ["Process completed with exit code 1."]
            app.logs[job] = f"{moment()} {message}\n{moment()} ##[error]Process completed"
        return "fix the flake" in bare_box.fails(1, *WAIT, pull.name)

    causes = [
        "assert False",
        "timeout on port 4001",
        "timeout on port 52",
        None,
        "timeout on port 7",
    ]
    assert [*map(flaky, causes)] == [False, False, False, False, True]
    app.again(run, Tests="success")
    bare_box.ok(*WAIT, pull.name)
    assert not flaky("timeout on port 8")


def test_a_long_wait_outlasts_a_passing_fault_but_not_a_rate_limit(bare_box, github):
    run = github.app.run((pull := github.app.pull()).sha, Tests=None)
    waiting = bare_box.spawn(*WAIT, pull.name)
    after_two_looks(github, waiting)
    github.before["/statuses"] = lambda: (github.before.clear(), {}["a 404, once"])
    after_two_looks(github, waiting)
    github.limit()
    assert "rate limit" in waiting.communicate()[0]
    assert (waiting.returncode, run["conclusion"]) == (2, None)
