from concurrent.futures import ThreadPoolExecutor

from tests.boards.conftest import items
from tests.support import mac
from tests.support.dummies import Dummy

BOARD = ("fleet", "board")


def test_twenty_writers_at_once_lose_no_row(bare_box, github, plans):
    """Each has a fleet of its own, so no lock of ours stands between them."""
    plans.publish(
        b"\xef\xbb\xbf" + items(*(f"A{n}" for n in range(10))).replace("\n", "\r\n").encode()
    )
    pulls = [github.app.pull() for _ in range(20)]

    def write(n):
        where, own = (
            f"file://{plans.remote}#launch.toml",
            {"FLEET_HOME": str(bare_box.home / str(n))},
        )
        return bare_box.json(*BOARD, "updater", where, f"a{n % 10}", "--pr", n + 1, env=own)

    with ThreadPoolExecutor(20) as pool:
        assert all(answer["changed"] for answer in pool.map(write, range(20)))
    named = {item: set(prs) for item, prs in plans.field("prs").items()}
    assert named == {f"A{n}": {pulls[n].name, pulls[n + 10].name} for n in range(10)}
    assert plans.content().count(b"\n") == plans.content().count(b"\r\n")
    assert plans.content().startswith(b"\xef\xbb\xbf")


def test_a_reference_is_added_once_and_no_working_tree_is_touched(bare_box, github, plans):
    box, first, second = bare_box, github.app.pull(), github.app.pull()
    plans.publish(items("A"))
    (box.project / "launch.toml").write_text("a person's unsaved thoughts")
    update, before = (*BOARD, "updater", "launch", "A", "--pr"), plans.tip
    box.ok(*update, 1, "-n")
    assert plans.tip == before
    assert [box.json(*update, each)["changed"] for each in (1, first.url, "ACME/app#1")] == [
        True,
        False,
        False,
    ]
    box.fails(2, *update, 99)
    assert "no item Z" in box.fails(1, *BOARD, "updater", "launch", "Z", "--pr", 1)
    first.change(state="closed")
    box.ok(*update, second.name, "--replacing", 1)
    assert "closes nothing" in box.fails(1, *update, 1)
    assert plans.field("prs") == {"A": [second.name]}
    assert (box.project / "launch.toml").read_text() == "a person's unsaved thoughts"
    assert box.git(box.project, "rev-parse", "HEAD") == before


def test_a_write_that_is_refused_or_does_not_last_is_no_success(bare_box, github, plans):
    plans.publish(items("A"))
    update = (*BOARD, "updater", "launch", "A", "--pr", github.app.pull().name)
    mac.program(
        plans.remote / "hooks", "post-receive", f"git update-ref refs/heads/main {plans.tip}"
    )
    assert "does not read back" in bare_box.fails(2, *update)
    mac.program(plans.remote / "hooks", "pre-receive", "exit 1")
    assert "hook declined" in bare_box.fails(1, *update)


def test_a_repository_with_no_remote_will_do_and_loses_no_edit(bare_box, github):
    box, board = bare_box, bare_box.project / "plans/launch.toml"
    box.commit(box.project, **{"plans__launch.toml": items("A")})
    update = (*BOARD, "updater", "plans/launch.toml", "A", "--pr")
    box.ok(*update, github.app.pull().name)
    assert "acme/app#1" in board.read_text()
    assert not box.git(box.project, "status", "--porcelain")
    board.write_text(edited := board.read_text() + "# more\n")
    assert "commit what is changed" in box.fails(1, *update, github.app.pull().name)
    box.git(box.project, "checkout", "-b", "elsewhere")
    box.ok(*update, 2)
    assert board.read_text() == edited
    assert "acme/app#2" in box.git(box.project, "show", "main:plans/launch.toml")


def test_the_fence_knows_a_boards_items_and_the_updater_its_holders(bare_box, github, plans):
    box, holder, other = bare_box, Dummy(bare_box), Dummy(bare_box)
    plans.publish(items("A"))
    assign = ("row-fence", "assign", "--board", "launch", "--item")
    assert "it has A" in box.fails(9, *assign, "a", env=holder.env)
    box.ok(*assign, "A", env=holder.env)
    update = (*BOARD, "updater", "launch", "A", "--pr", github.app.pull().name)
    assert "is held by" in box.fails(1, *update, env=other.env)
    box.ok(*update, env=holder.env)
    box.commit(box.home / "other", **{"launch.toml": items("A; cancelled = true")})
    box.ok(*BOARD, "cleaner", "~/other/launch.toml", "--mode", "apply")
    box.fails(9, *assign, "A", env=other.env)


def test_the_cleaner_needs_a_mode_and_retires_only_what_is_finished(bare_box, github, plans):
    github.app.pull().merge()
    github.app.pull().change(state="closed")
    plans.publish(
        items(
            "done; prs = 1",
            "rejected; prs = 2",
            'typed; status = "done"',
            'off; cancelled = "no need"',
            "unknown; prs = 9",
        )
    )
    clean, before = (*BOARD, "cleaner", "launch"), plans.tip
    bare_box.fails(64, *clean)
    assert bare_box.json(*clean, "--mode", "plan", code=2)["items"] == {
        "done": "done",
        "off": "cancelled",
    }
    assert plans.tip == before
    assert len(bare_box.json(*clean, "--mode", "apply", code=2)["items"]) == 2
    retired = [(item, bool(date)) for item, date in plans.field("retired").items()]
    assert retired == [
        ("rejected", False),
        ("typed", False),
        ("unknown", False),
        ("done", True),
        ("off", True),
    ]
    assert bare_box.json(*BOARD, "finisher", "launch", code=1)["done"] == 1


def test_a_replay_restores_only_authored_fields_that_are_absent(bare_box, plans):
    plans.publish(items('A; title = ""; paths = []'))
    old = items(
        'a; title = "old"; paths = ["x"]; notes = "lost"; status = "done"',
        'B; depends_on = "A"; retired = "2020"',
    )
    (bare_box.project / "old.toml").write_text('owner = "us"\nwaiting_on_you = ["x"]\n' + old)
    replay, before = (*BOARD, "replay-authored", "launch", "old.toml"), plans.tip
    said = bare_box.ok(*replay)
    assert all(
        line in said
        for line in ("REPLAYED A notes", "HELD A title", "HELD A paths", "DERIVED A status")
    )
    assert plans.tip == before
    bare_box.ok(*replay, "--apply")
    restored = [
        {"id": "A", "title": "", "paths": [], "notes": "lost"},
        {"id": "B", "depends_on": "A"},
    ]
    assert plans.board() == {"repo": "acme/app", "owner": "us", "item": restored}
    bare_box.fails(2, *replay[:-1], "absent.toml")
