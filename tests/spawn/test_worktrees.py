import shutil
from pathlib import Path

import pytest

from tests.support.box import Live


@pytest.fixture
def box(box):
    box.commit(box.project, **{".gitignore": ".env\nbuild/\nmade\n", "code": "one\n"})
    return box


def test_five_starts_get_a_worktree_each_with_its_includes_and_set_up_and_no_dialog(box):
    (box.project / ".worktreeinclude").write_text("\ufeff# mine\r\n\r\n.env\r\nloose\r\n")
    for name in (".env", "loose", "build/big"):
        (box.project / name).parent.mkdir(exist_ok=True)
        (box.project / name).write_text(name)
    box.git(box.project, "config", "fleet.setup", "cat .env > made")
    racing = [box.spawn("start-operator", f"t{n}", "--worktree", "--goal", "hi") for n in range(5)]
    assert [each.wait() for each in racing] == [0] * 5
    for row in box.sessions():
        tree = Path(row["cwd"])
        assert (tree.name, row["branch"]) == (row["task"], f"fleet/{row['task']}")
        assert {p.name for p in tree.iterdir()} == {".git", ".gitignore", "code", ".env", "made"}
        assert (tree / "made").read_text() == ".env"


def test_a_start_that_fails_leaves_no_worktree(box):
    box.fails(1, "start-operator", "t", "--worktree", "--base", "nowhere")
    box.fails(1, "start-operator", "t", "--worktree", "--", "--no-such-flag")
    box.git(box.project, "config", "fleet.setup", "echo no luck >&2; exit 3")
    assert "no luck" in box.fails(1, "start-operator", "t", "--worktree")
    box.cap(0)
    box.fails(75, "start-operator", "t", "--worktree")
    assert box.git(box.project, "branch", "--format=%(refname:short)") == "main"
    assert not list(box.home.glob("project.worktrees/*"))
    box.fails(5, "slug-owner", "t")


def test_diff_and_status_show_the_work_and_finish_loses_none_of_it(box):
    box.git(box.project, "branch", "old")
    box.commit(box.project, later="not its work\n")
    session = box.start("t", "--worktree", "--base", "old", "--goal", "hi")
    tree = Path(session.row()["cwd"])
    box.commit(tree, code="two\n")
    (tree / "new").write_text("a\nb\n")
    shown = box.ok("fleet", "diff", "t")
    assert ("+two" in shown, "+b" in shown, "not its work" in shown) == (True, True, False)
    assert "fleet/t +3 -1" in box.ok("fleet", "status")
    assert box.git(tree, "status", "--porcelain") == "?? new"

    assert "uncommitted work: new" in box.fails(1, "fleet", "finish", "t")
    box.git(tree, "switch", "--detach")
    box.commit(tree, new="a\n")
    assert "no branch holds" in box.fails(1, "fleet", "finish", "t")
    box.git(tree, "switch", "-C", "fleet/t")
    box.start("guest", "--cwd", tree)
    assert "guest" in box.fails(1, "fleet", "finish", "t")
    box.ok("session-exit", "guest")
    box.ok("fleet", "finish", "t", "-n")
    assert (session.alive(), box.task("t")["state"]) == (True, "active")
    box.ok("fleet", "finish", "t")
    assert (session.alive(), tree.exists(), box.task("t")["state"]) == (False, False, "done")
    assert "+two" in box.ok("fleet", "diff", "t")


def test_a_pair_gets_both_slots_or_neither_and_each_knows_the_other(box):
    box.cap(1)
    box.fails(75, "spawn-pair", "t", "--goal", "fix it")
    assert (box.sessions(), list(box.home.glob("project.worktrees/*"))) == ([], [])
    box.cap(2)
    pair = box.json("spawn-pair", "t", "--goal", "fix it")
    worker, reviewer = Live(box, pair["worker"]), Live(box, pair["reviewer"])
    assert reviewer.sid in worker.hears("fix it")
    assert worker.sid in reviewer.hears("fix it")
    assert [Path(pair[role]["cwd"]).name for role in ("worker", "reviewer")] == ["t", "t-review"]
    box.fails(75, "start-architect")


def test_finish_sees_the_work_that_git_status_does_not(box):
    tree = Path(box.start("t", "--worktree").row()["cwd"])
    box.git(tree, "worktree", "add", "build/inner", "-b", "inner")
    assert "is another worktree" in box.fails(1, "fleet", "finish", "t")
    box.git(tree, "worktree", "remove", "build/inner")
    box.commit(tree / "build/clone", file="never pushed")
    assert "never pushed" in box.fails(1, "fleet", "finish", "t")
    shutil.rmtree(tree / "build")

    box.git(tree, "update-index", "--assume-unchanged", "code")
    (tree / "code").write_text("hidden")
    assert "uncommitted work: code" in box.fails(1, "fleet", "finish", "t")
    (tree / "code").write_text("one\n")

    box.git(tree, "switch", "--detach")
    box.commit(tree, stray="x")
    box.git(tree, "switch", "-c", "feature", "main")
    remedy = box.fails(1, "fleet", "finish", "t").split("git branch NAME ")[1].strip()
    box.git(tree, "branch", "kept", remedy)

    box.commit(box.home / "library", file="x")
    box.git(tree, "-c", "protocol.file.allow=always", "submodule", "add", box.home / "library")
    box.commit(tree)
    assert box.ok("fleet", "finish", "t").endswith("on the branch feature")
    assert "library" in box.ok("fleet", "diff", "t")


def test_a_failed_start_keeps_a_branch_that_it_did_not_make(box):
    box.git(box.project, "branch", "fleet/t")
    box.git(box.project, "config", "fleet.setup", "sleep 600 & false")
    box.fails(1, "start-operator", "t", "--worktree")
    assert box.git(box.project, "branch", "--list", "fleet/t")
