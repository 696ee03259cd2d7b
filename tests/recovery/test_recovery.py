import pytest

from tests.support.box import Box
from tests.support.dummies import Dummy

SECRET = "ghp_" + "a1" * 18


@pytest.fixture
def remote(bare_box):
    bare_box.ok("git", "init", "--bare", path := bare_box.root / "remote.git")
    bare_box.ok("fleet", "task", "register", "one", "--owned-paths", "a")
    return path


def pushed(box, remote):
    return box.git(remote, "ls-tree", "-r", "--name-only", "HEAD").split()


def test_with_no_remote_or_with_something_ephemeral_staged_nothing_is_committed(bare_box, remote):
    box, state = bare_box, bare_box.config / "fleet-state"
    assert "no remote" in box.fails(1, "fleet", "sync")
    assert not state.exists()
    assert "for a person" in box.fails(1, "fleet", "sync", "--remote", remote, env=Dummy(box).env)
    box.ok("fleet", "sync", "--remote", remote)
    head = box.git(state, "rev-parse", "HEAD")
    box.ok("fleet", "task", "note", "one", "news")
    (state / "tasks/one/lease.lock").touch()
    box.git(state, "add", ".")
    assert "lease.lock is staged" in box.fails(1, "fleet", "sync")
    assert (box.git(state, "rev-parse", "HEAD"), box.git(state, "status", "-s")) == (
        head,
        "A  tasks/one/lease.lock",
    )
    box.git(state, "reset")
    assert box.json("fleet", "sync")["changed"] == ["one"]
    assert pushed(box, remote) == ["tasks/one/register.jsonl", "tasks/one/task.json"]


def test_a_failed_push_fails_and_is_still_owed(bare_box, remote):
    bare_box.ok("fleet", "sync", "--remote", remote)
    bare_box.ok("fleet", "task", "register", "two", "--owned-paths", "b")
    away = remote.rename(remote.with_name("away"))
    for _ in range(2):
        assert "NOT PUSHED" in bare_box.fails(2, "fleet", "sync")
    away.rename(remote)
    bare_box.ok("fleet", "sync")
    assert "tasks/two/task.json" in pushed(bare_box, remote)


def test_a_damaged_record_does_not_replace_its_copy(bare_box, remote):
    bare_box.ok("fleet", "sync", "--remote", remote)
    (bare_box.config / "jobs/tasks/one/task.json").write_text("{")
    assert "one/task.json" in bare_box.fails(2, "fleet", "sync")
    assert '"slug": "one"' in bare_box.git(remote, "show", "HEAD:tasks/one/task.json")


@pytest.mark.parametrize("source", ["clone", "remote"])
def test_an_empty_home_gets_every_open_task_back_and_no_secret(box, remote, source):
    box.commit(box.project, readme="x")
    box.ok("fleet", "task", "register", "two", "--owned-paths", "b", "--result-paths", "b.md")
    two = box.start("two", "--worktree", "--goal", f'use "{SECRET}" well', "--accept", "true")
    box.commit(box.home / "project.worktrees/two", work="x")
    box.ok("fleet", "task", "note", "two", f"it is {SECRET}")
    assert "left out of two" in box.run("fleet", "sync", "--remote", remote).stderr
    assert SECRET not in box.git(remote, "log", "-p")

    with Box() as new:
        new.ok("git", "clone", remote, clone := new.home / "clone")
        new.ok("fleet", "task", "register", "one", "--owned-paths", "its-own")
        given = clone if source == "clone" else remote
        assert new.json("fleet", "rebuild", given, "-n")["restored"] == ["two"]
        assert not (new.config / "jobs/tasks/two").exists()
        found = new.json("fleet", "rebuild", given)
        assert (found["open"], found["expired"]) == (
            ["one", "two"],
            [{"slug": "two", "sid": two.sid}],
        )
        assert [each["branch"] for each in found["unmerged"]] == ["fleet/two"]
        assert new.task("one")["contract"]["owned"][0].endswith("its-own")
        back = new.json("fleet", "task", "status", "two")
        assert (back["goal"], back["checks"], back["phase"]) == (
            'use "(secret)" well',
            ["cmd:true"],
            "lost",
        )
        assert new.json("fleet", "supervise")["acts"] == {"two": "tell a person"}
        assert (new.json("fleet", "rebuild")["restored"], new.sessions()) == ([], [])
        new.trust(box.project)
        assert "cmd:true" in new.start("two").hears("(secret)")
        new.ok("fleet", "sync")
        assert new.task("two")["sid"] in box.git(remote, "show", "HEAD:tasks/two/task.json")


def test_a_check_that_lost_a_secret_does_not_come_back_as_another_check(bare_box, remote):
    bare_box.ok("fleet", "task", "accept", "one", "! grep -qs 'password=hunter22' settings")
    bare_box.ok("fleet", "sync", "--remote", remote)
    bare_box.fails(2, "fleet", "sync", "--remote", "mistyped")
    bare_box.ok("fleet", "sync")
    with Box() as new:
        assert "lost a secret" in new.ok("fleet", "rebuild", remote)
        assert "add it again" in new.fails(2, "fleet", "task", "check", "one")
