import json
import os
from concurrent.futures import ThreadPoolExecutor

from tests.boards.conftest import items
from tests.support.box import until
from tests.support.dummies import Dummy

BOARD = ("fleet", "board")
COUNT, REFRESH, SLACKER = (
    (*BOARD, name, "launch") for name in ("finisher", "refresh-tracker", "slacker")
)


def test_only_merges_that_are_named_on_the_published_board_count(bare_box, github, plans):
    box, (one, two) = bare_box, (github.app.pull(), github.app.pull())
    plans.publish(items("A; prs = [1, 2]", 'B; status = "done"', "C; cancelled = true"))
    first, _ = plans.tip, one.merge()
    assert box.json(*COUNT, code=1)["open"] == {"A": "in-review", "B": "open"}
    two.merge()
    box.commit(box.project, **{"launch.toml": items("A; prs = [1, 2]")})
    assert "1 of 2 done" in box.fails(1, *COUNT), "a commit that is not pushed"
    box.git(box.project, "push", "origin", "main")
    github.asked.clear()
    assert "1 of 1 done" in box.ok(*COUNT)
    assert not github.asked
    box.fails(1, *COUNT, "--ref", first[:9])
    box.ok(*COUNT, "--ref", "origin/main")


def test_an_empty_absent_or_unreadable_board_is_not_done(bare_box, github, plans):
    assert "no file launch.toml" in bare_box.fails(2, *COUNT)
    assert "no board is named" in bare_box.fails(2, *BOARD, "finisher", "lunch")
    assert "has no v9" in bare_box.fails(2, *COUNT, "--ref", "v9")
    for content, cause in (
        ("", "no item to count"),
        (items("A; cancelled = true"), "no item to count"),
        ("[[item", "cannot understand"),
        (items('A; title = "é"').encode("latin-1"), "not UTF-8"),
        (items("A; prs = 7"), "404"),
    ):
        plans.publish(content)
        assert cause in bare_box.fails(2, *COUNT)
    plans.remote.rename(plans.remote.with_name("moved"))
    bare_box.fails(2, *COUNT)


def test_many_pull_requests_are_read_by_the_page_and_then_only_what_changed(
    bare_box, github, plans
):
    pulls = [
        github.app.pull(updated_at=f"2020-01-01T{n // 60:02}:{n % 60:02}:00Z") for n in range(150)
    ]
    plans.publish(items(*(f"A{n}; prs = {n}" for n in range(1, 151))))
    assert bare_box.json(*COUNT, code=1)["done"] == 0
    pulls[0].merge()
    assert bare_box.json(*COUNT, code=1)["done"] == 1
    assert github.count() == 3


def test_the_tracker_publishes_only_a_change_and_lists_what_waits_on_you(bare_box, github, plans):
    box, app, holder = bare_box, github.app, Dummy(bare_box)
    app.pull().merge()
    held, closed = app.pull(labels=[{"name": "hold"}]), app.pull(state="closed")
    plans.publish(
        items(
            "A; prs = 1",
            "B; prs = 2",
            "C; prs = 3",
            'D; depends_on = "B"',
            'E; depends_on = "A"; status = "done"',
        )
    )
    for line in (
        "operator-here e",
        "row-fence assign --board launch --item E",
        "fleet task park e",
    ):
        box.ok(*line.split(), env=holder.env)
    assert [box.json(*REFRESH)["boards"][0]["published"] for _ in range(2)] == [True, False]
    assert [*plans.field("status").values()] == ["done", "in-review", "rejected", "blocked", "open"]
    waiting = plans.board()["waiting_on_you"]
    assert [each.split()[:2] for each in waiting] == [
        ["B:", held.url],
        ["C:", closed.url],
        ["E:", "e"],
    ]
    (shown,) = box.json("fleet", "top")["boards"]
    assert (shown["progress"], shown["state"], shown["waiting_on_you"]) == ("1 of 5", "ok", waiting)


def test_a_bad_board_stops_no_other_and_its_marker_stays_and_a_person_is_told(
    bare_box, github, plans, webhook
):
    box, marker = bare_box, bare_box.config / "jobs/boards/fresh/launch"
    box.set(
        "boards.known", json.dumps(["~/project/bad.toml", "~/project/launch.toml", "fence-only"])
    )
    box.set("boards.frozen_after", "0s")
    pull = github.app.pull()
    plans.publish("[[item", "bad")
    plans.publish(items("A; prs = 1"))
    assert "bad: cannot understand" in box.fails(2, *REFRESH[:-1])
    assert plans.field("status") == {"A": "in-review"}
    assert webhook.messages == ["The board bad is frozen; see fleet board refresh-tracker"]
    os.utime(marker, (1, 1))
    pull.merge()
    github.limit()
    box.fails(2, *REFRESH)
    github.before.clear()
    (plans.remote / "hooks/pre-receive").symlink_to("/bin/false")
    box.fails(2, *REFRESH)
    assert (marker.stat().st_mtime, plans.field("status")) == (1, {"A": "in-review"})
    (plans.remote / "hooks/pre-receive").unlink()
    box.ok("fleet", "freeze")
    box.fails(1, *REFRESH[:-1])
    box.ok(*REFRESH)
    assert marker.stat().st_mtime > 1


def test_a_closure_is_announced_once_whatever_befalls_the_slacker(bare_box, github, plans, webhook):
    box, pulls = bare_box, [github.app.pull() for _ in range(4)]
    plans.publish(items(*(f'A{n}; title = "Secret plan"; prs = {n + 1}' for n in range(4))))
    pulls[0].merge()
    assert "first sight" in box.ok(*SLACKER)
    pulls[1].merge()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: box.ok(*SLACKER), range(3)))
    pulls[2].merge()
    webhook.status = 400
    box.fails(2, *SLACKER)
    webhook.status = 200
    box.ok(*SLACKER)
    pulls[3].merge()
    webhook.answering.clear()
    killed = box.spawn(*SLACKER)
    until(lambda: len(webhook.messages) == 3)
    killed.kill()
    webhook.answering.set()
    assert "A3 was cut short" in box.fails(2, *SLACKER)
    box.ok(*SLACKER)
    assert [each.split()[1] for each in webhook.messages] == ["A1", "A2", "A3"]
    assert "Secret" not in str(webhook.messages)
