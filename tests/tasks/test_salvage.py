from fleettools.tasks.salvage import PREFIX


def test_it_keeps_all_that_is_uncommitted_and_changes_no_branch_index_or_file(bare_box, task):
    box, project = bare_box, bare_box.project
    task("register a..b.lock --owned-paths .")
    assert "no git repository" in task("salvage a..b.lock", 1)["reason"]
    box.commit(project, edited="1", deleted="1", staged="1", **{".gitignore": "ignored"})
    assert task("salvage a..b.lock")["ref"] is None
    for name in ("edited", "staged", "new", "ignored"):
        (project / name).write_text("2")
    (project / "deleted").unlink()
    box.git(project, "add", "staged")

    def state():
        found = [*project.glob("[!.]*"), project / ".git/index", project / ".git/HEAD"]
        return {path: path.read_bytes() for path in found}, box.git(project, "branch", "-v")

    before = state()
    ref = task("salvage a..b.lock")["ref"]
    assert state() == before
    assert PREFIX == "WIP-UNREVIEWED (do not treat as reviewed):"
    assert box.git(project, "log", "-1", "--format=%s", ref).startswith(PREFIX)
    changed = box.git(project, "diff", "--name-status", "--no-renames", "HEAD", ref).split()
    assert changed == "D deleted M edited A new M staged".split()

    assert task("salvage a..b.lock")["ref"] == ref
    (project / "new").write_text("3")
    assert task("salvage a..b.lock")["ref"] != ref
    assert box.git(project, "show", f"{ref}:new") == "2"


def test_it_needs_no_first_commit(bare_box, task):
    bare_box.git(bare_box.project, "init")
    task("register one --owned-paths .")
    (bare_box.project / "new").write_text("work")
    assert bare_box.git(bare_box.project, "show", f"{task('salvage one')['ref']}:new") == "work"
