def test_closing_a_task_changes_its_record_and_not_its_session(box):
    session = box.start("one")
    box.ok("fleet", "task", "done", "one", "-n")
    assert box.task("one")["state"] == "active"
    for verb, state in (("done", "done"), ("abandon", "abandoned")):
        box.ok("fleet", "task", verb, "one")
        assert box.task("one")["state"] == state
    assert session.alive()
    assert "candidates: one" in box.fails(1, "fleet", "task", "done", "on")


def test_a_record_that_cannot_be_read_is_named_and_kept(bare_box):
    (folder := bare_box.config / "jobs/tasks/one").mkdir(parents=True)
    (folder / "task.json").write_text("{")
    for command in ("fleet task done one", "start-operator one", "msg one hello"):
        assert "task.json" in bare_box.fails(2, *command.split())
    assert (folder / "task.json").read_text() == "{"


def test_a_stray_file_among_the_tasks_is_no_task(bare_box, task):
    task("register one --owned-paths a")
    (bare_box.config / "jobs/tasks/notes.txt").touch()
    assert [row["slug"] for row in task("list")["tasks"]] == ["one"]
