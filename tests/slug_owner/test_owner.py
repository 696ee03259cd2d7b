import json
import sys

import pytest

from tests.support.box import THOROUGH, Live
from tests.support.dummies import Dummy

ROUNDS = 100 if THOROUGH else 10
RACE = """
import os, sys
from fleettools.core import command
from fleettools.slug_owner.bind import operator_here
import filelock, tomllib, fleettools.observe.agents.claude
for round in range(int(sys.argv.pop(1))):
    go, ready = os.pipe()
    children = []
    for pid in sys.argv[1:]:
        if not (child := os.fork()):
            os.close(ready)
            os.environ["CLAUDE_PID"] = pid
            sys.stdout = sys.stderr = open(os.devnull, "w")
            os.read(go, 1)
            os._exit(command.run(operator_here, "operator-here", [f"round-{round}"]))
        children.append(child)
    os.close(ready), os.close(go)
    codes = [os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) for child in children]
    print(sorted(codes) == [0] + [1] * 49, sys.argv[1 + codes.index(0)], flush=True)
"""


def files(box):
    found = (p for p in (box.config / "jobs").rglob("*") if p.is_file() and p.stat().st_size)
    return {path: path.read_bytes() for path in found if "lock" not in str(path)}


def register(box, slug):
    text = (box.config / "jobs/tasks" / slug / "register.jsonl").read_text()
    return [json.loads(line) for line in text.splitlines()]


@pytest.mark.timeout(600)
def test_50_claims_at_once_give_one_owner_in_every_round(bare_box):
    sessions = {str(each.pid): each for each in (Dummy(bare_box) for _ in range(50))}
    rounds = (
        bare_box.spawn(sys.executable, "-c", RACE, ROUNDS, *sessions).communicate()[0].splitlines()
    )
    assert len(rounds) == ROUNDS
    for number, (one_winner, winner) in enumerate(map(str.split, rounds)):
        task = bare_box.task(f"round-{number}")
        assert (one_winner, task["sid"], task["epoch"]) == ("True", sessions[winner].sid, 1)


def test_mine_not_mine_and_cannot_tell(bare_box):
    first, second = Dummy(bare_box), Dummy(bare_box)
    assert bare_box.fails(5, "slug-owner", "job", env=first.env).startswith("CANNOT TELL nobody")
    bare_box.ok("operator-here", "job", env=first.env)
    before = files(bare_box)
    assert bare_box.ok("slug-owner", "job", env=first.env) == "MINE job, epoch 1"
    assert bare_box.ok("operator-here", "job", env=first.env) == "OK job is yours, epoch 1"
    assert f"{first.sid}, which is LIVE" in bare_box.fails(
        9, "slug-owner", "job", "--sid", second.sid
    )
    assert first.sid in bare_box.fails(9, "operator-here", "job", env=second.env)
    for outside in ("slug-owner", "operator-here"):
        bare_box.fails(5, outside, "job")
    assert files(bare_box) == before

    first.kill()
    (hidden := Dummy(bare_box)).roster_file.write_text("{")
    assert bare_box.json("slug-owner", "job", code=9, env=second.env)["life"] == "UNKNOWN"
    bare_box.fails(9, "operator-here", "job", env=second.env)
    hidden.kill()
    assert bare_box.json("slug-owner", "job", code=9, env=second.env)["life"] == "DEAD"
    assert bare_box.json("operator-here", "job", env=second.env)["epoch"] == 2
    (bare_box.config / "jobs/leases/slugs/job.json").write_text("{")
    bare_box.fails(5, "slug-owner", "job", env=second.env)


@pytest.mark.parametrize(("slug", "code"), [("../x", 64), ("a/b", 64), (".x", 64), ("JOB", 9)])
def test_a_slug_that_could_leave_its_folder_or_is_a_twin_is_refused(bare_box, slug, code):
    session = Dummy(bare_box)
    bare_box.ok("operator-here", "job", env=session.env)
    bare_box.fails(code, "operator-here", slug, env=session.env)


def test_ownership_follows_a_session_and_a_superseded_one_is_told_and_refused(box):
    old, new = box.start("job", "--goal", "hello"), box.start("other")
    old.sid = old.switch("/clear")
    assert box.inside(old, "slug-owner job && fleet task note job first")[0] == 0
    box.ok("session-exit", "job")
    old = Live(box, box.json("session-resume", "job"))
    assert box.inside(old, "slug-owner job")[0] == 0

    assert box.inside(new, "operator-here job")[0] == 9
    assert "epoch 2" in box.inside(new, "operator-here job --supersede")[1]
    old.hears("You have been superseded on the task job")
    assert box.inside(old, "slug-owner job")[0] == 9
    for write in ("task note job late", "task done job", "finish job"):
        assert "you were superseded" in box.inside(old, f"fleet {write}")[1]
    assert box.json("find-pane", "job")["sid"] == new.sid
    box.ok("fleet", "task", "done", "job")
    lines = register(box, "job")
    authors = [line["author"].split(",")[0].removeprefix("session ") for line in lines]
    assert authors == ["a shell on this machine", old.sid, new.sid, "a shell on this machine"]
    assert [line["epoch"] for line in lines] == [1, 1, 2, 2]

    box.ok("session-exit", "job")
    box.start("job")
    assert box.task("job")["epoch"] == 3


def test_an_item_has_one_holder_and_its_generation_only_grows(bare_box):
    first, second = Dummy(bare_box), Dummy(bare_box)

    def fence(code, session, verb, item="A1", *more, board="launch"):
        return bare_box.fails(
            code, "row-fence", verb, "--board", board, "--item", item, *more, env=session.env
        )

    assert "boards.known" in fence(9, first, "assign")
    bare_box.set("boards.known", "launch")
    assert fence(9, first, "gate").startswith("UNFENCED")
    for _ in range(2):
        assert "generation 1" in fence(0, first, "assign")
    assert fence(0, first, "gate").startswith("ALLOWED A1")
    assert "not among yours" in fence(9, first, "gate", "A2")
    fence(9, first, "gate", board="lanuch")
    assert first.sid in fence(9, second, "assign")
    fence(9, second, "assign", "a1")
    fence(64, second, "assign", "../A1")
    fence(9, second, "release")
    fence(9, second, "release", "A1", "--sid", first.sid)

    assert "generation 2" in fence(0, second, "assign", "A1", "--supersede")
    assert "stale" in fence(9, first, "gate")
    fence(9, first, "release")
    fence(0, second, "release")
    assert "generation 3" in fence(0, second, "assign")
    assert "stale" in fence(9, second, "gate", "A1", "--generation", 2)
    second.kill()
    assert "generation 4" in fence(0, first, "assign")
    (bare_box.config / "jobs/leases/boards/launch.json").write_text("{")
    fence(5, first, "gate")
    fence(5, first, "assign")
