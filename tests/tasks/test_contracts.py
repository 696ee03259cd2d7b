import hashlib
import os

import pytest

from fleettools.observe.artifacts import verdict_in
from tests.support.box import until
from tests.support.dummies import Dummy
from tests.tasks.conftest import Worker


def files_of(box):
    return {p: p.read_bytes() for p in box.config.glob("jobs/tasks/[!.]*/*")}


def test_paths_that_overlap_an_open_tasks_are_refused_with_nothing_changed(bare_box, task):
    (bare_box.project / "link").symlink_to("src")
    task("register one --owned-paths src/auth --result-paths report.md")
    before = files_of(bare_box)
    for path in ("src/auth/", "src", "src/auth/a.py", "link/auth", "link", "x/../src", "report.md"):
        assert task(f"register two --owned-paths docs --owned-paths {path}", 1)["conflict"] == "one"
    assert files_of(bare_box) == before
    task("register two --owned-paths src/authors")
    task("abandon one")
    task("register three --owned-paths src/auth")
    assert task("reopen one", 1)["conflict"] == "three"


def test_of_twenty_registrations_of_one_path_one_stands(bare_box):
    line = "fleet task register t{} --owned-paths src"
    racing = [bare_box.spawn(*line.format(n).split()) for n in range(20)]
    assert sorted(each.wait() for each in racing) == [0] + [1] * 19


def test_a_task_that_cannot_be_read_may_own_any_path(bare_box, task):
    task("register one --owned-paths a")
    (bare_box.config / "jobs/tasks/one/task.json").write_text("{")
    assert "one/task.json" in task("register two --owned-paths b", 2)["reason"]


def test_the_phases_come_in_order_and_registering_again_is_a_new_attempt(bare_box, task):
    task("register one --owned-paths src --result-paths out.md")
    assert "CANNOT TELL" in bare_box.fails(5, "slug-owner", "one", env=Dummy(bare_box).env)
    for early in ("publish one", "heartbeat one", "ack one", "transition one --to started"):
        task(early, 1)
    task("transition one --to dispatched")
    task("heartbeat one")
    (bare_box.project / "out.md").write_text("**APPROVED**")
    assert task("status one")["landed"]
    assert "only fleet task publish" in task("transition one --to published", 1)["reason"]
    assert task("publish one")["approved"] is True
    task("ack one", 1)
    task("transition one --to verified")
    task("ack one")
    found = task("status one")
    assert (found["state"], found["attempt"]) == ("done", 1)
    assert [*found["reached"]] == "registered dispatched started published verified acked".split()

    assert task("register one --owned-paths src --result-paths out.md")["attempt"] == 2
    task("transition one --to dispatched")
    assert "older than the dispatch" in task("publish one", 1)["reason"]


def test_a_lost_task_keeps_its_paths_until_a_person_abandons_it(bare_box, task):
    task("register one --owned-paths src")
    task("transition one --to dispatched")
    task("heartbeat one --for 0s")
    assert [(row["slug"], row["phase"]) for row in task("pending")["tasks"]] == [("one", "lost")]
    task("register two --owned-paths src", 1)
    other = Dummy(bare_box)
    for verb in ("abandon", "done"):
        assert "a person" in bare_box.fails(1, "fleet", "task", verb, "one", env=other.env)
    task("abandon one")
    task("register two --owned-paths src")


def test_publishing_takes_exactly_the_registered_regular_files_or_changes_nothing(bare_box, task):
    task("register one --owned-paths src --result-paths a.md --result-paths b.md")
    worker, (a, b) = Worker(bare_box, "one"), (bare_box.project / x for x in ("a.md", "b.md"))
    before = files_of(bare_box)
    a.write_text("NOT APPROVED\n")
    assert "b.md is missing" in worker.fails(1, "publish one")
    for make in (lambda: b.symlink_to(a), lambda: os.mkfifo(b)):
        make()
        assert "not a regular file" in worker.fails(1, "publish one")
        b.unlink()
    b.write_text("APPROVED\n")
    assert "exactly" in worker.fails(1, "publish one --result-paths b.md")
    assert "session of one" in bare_box.fails(
        1, "fleet", "task", "publish", "one", env=Dummy(bare_box).env
    )
    assert files_of(bare_box) == before

    assert "not approved" in worker.ok("publish one --result-paths b.md --result-paths ./a.md")
    digest = hashlib.sha256(a.read_bytes()).hexdigest()
    assert bare_box.task("one")["contract"]["published"][0]["sha256"] == digest
    assert "own worker" in worker.fails(1, "transition one --to verified")
    assert "own worker" in worker.fails(1, "register one --owned-paths src")
    a.write_text("APPROVED\n")
    assert "has changed since" in task("transition one --to verified", 1)["reason"]


@pytest.mark.parametrize(
    ("line", "approved"),
    [
        ("APPROVED", True),
        ("# Verdict: **Approved**, no findings", True),
        ("__APPROVED__", True),
        ("NOT APPROVED", False),
        ("NOT_APPROVED", False),
        ("This isn't approved", False),
        ("APPROVED if the test is fixed", False),
        ("APPROVED?", False),
        ("Approved: no", False),
        ("approved: false", False),
        ("Needs work before it can be approved", False),
        ("APPROVED, but only with a fix", False),
        ("APPROVED (pending tests)", False),
        ("PRE-APPROVED", False),
        ("UNAPPROVED", False),
        ("CHANGES_REQUESTED", False),
        ("Approvedness of the thing", None),
        ("Report", None),
    ],
)
def test_a_verdict_is_a_whole_word(line, approved):
    assert verdict_in(line) is approved


def test_the_parent_hears_once_of_a_publication_an_event_and_results_that_only_landed(box, task):
    parent = box.start("parent")
    for slug in ("one", "two"):
        line = f"fleet task register {slug} --owned-paths {slug} --result-paths {slug}.md"
        assert box.inside(parent, line)[0] == 0
        task(f"transition {slug} --to dispatched")
        (box.project / f"{slug}.md").write_text("done")
    task("publish one"), task("publish one")
    box.ok("fleet", "supervise"), box.ok("fleet", "supervise")
    task("event two blocked")
    until(lambda: not box.json("nudge", "--list")["mail"])
    for news in ("one is published", "two has all its results", "two has news"):
        assert parent.times_heard(news) == 1
    assert [row["slug"] for row in task(f"pending --reply-to {parent.sid}")["tasks"]] == [
        "one",
        "two",
    ]
    assert box.json("fleet", "task", "pending", env=Dummy(box).env)["tasks"] == []
    assert task("event two")["events"][-1]["text"] == "blocked"
