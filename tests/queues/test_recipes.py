import os
import time

from fleettools.rehearsal.stand_in import Reply, shell
from tests.support import mac
from tests.support.box import ROOT, until

RECIPES = ROOT / "canon/recipes"


def supervised(box, queues, name, key, after=0):
    path = box.config / f"jobs/queues/{name}/verdicts/{key}.json"
    until(
        lambda: (
            box.run("fleet", "supervise")
            and path.exists()
            and path.stat().st_mtime > after
            and not queues.record(name)["run"]
        ),
        90,
    )
    return queues.verdict(name, key, after)


def test_nightly_evaluations_run_in_turn_and_one_failure_stops_no_other(bare_box, queues):
    (folder := bare_box.project / "evals").mkdir()
    for name, code in (("a", 1), ("b", 0)):
        mac.program(folder, name, f"echo in >> ran; sleep 0.1; echo out >> ran; exit {code}")
    bare_box.ok(RECIPES / "nightly-evals", "evals")
    assert queues.state("nightly") == "idle"
    queues.a_day_passes("nightly")
    assert [queues.verdict("nightly", key)["verdict"] for key in "ab"] == ["failed", "ok"]
    assert "idle" in bare_box.ok("fleet", "queue", "tick")
    assert (folder / "ran").read_text().split() == ["in", "out"] * 2


def test_a_self_review_begins_where_the_last_complete_one_did(box, queues):
    box.api.script("Review what has", shell("echo none > self-review.md"), Reply("DONE"))
    box.ok(RECIPES / "self-review")
    queues.a_day_passes("self-review")
    first = supervised(box, queues, "self-review", "daily")
    queues.a_day_passes("self-review")
    until(lambda: any(f"since {first['checkpoint']}" in each.prompt for each in box.api.requests()))
    assert (first["verdict"], "since the beginning" in box.api.requests()[0].history) == (
        "ok",
        True,
    )


def test_each_distinct_bad_event_is_investigated_once(box, queues):
    log = box.project / "the app's.log"
    log.write_text("0 ERROR from before\n")
    box.cap(0)
    box.ok(RECIPES / "investigate", log, "ERROR")
    key = queues.record("scans")["jobs"][0]["key"]
    queues.verdict("scans", key)

    def scanned(*lines):
        with log.open("a") as file:
            file.writelines(f"{line}\n" for line in lines)
        began = time.time()
        queues.a_day_passes("scans")
        return tuple(map(queues.verdict("scans", key, began).get, ("verdict", "checkpoint")))

    assert scanned("1 ERROR disk 7 full", "fine", "3 ERROR disk 9 full", "ERROR $(touch x)") == (
        "ok",
        "5",
    )
    assert scanned("5 ERROR disk 11 full", "ERROR gateway") == ("ok", "7")
    assert len(queues.record("investigations")["jobs"]) == 3
    assert scanned("ERROR x", "ERROR y", "ERROR z") == ("failed", "7")
    first, *others = (job["key"] for job in queues.record("investigations")["jobs"])
    assert (len(others), (box.project / "x").exists()) == (4, False)
    assert (box.project / f"investigations/{first}.event").read_text() == "1 ERROR disk 7 full\n"

    for other in others:
        box.ok("fleet", "queue", "remove", "investigations", other)
    box.api.script("from a log", shell(f"echo why > investigations/{first}.md"), Reply("DONE"))
    box.cap(5), box.ok("fleet", "queue", "tick")
    assert supervised(box, queues, "investigations", first)["verdict"] == "ok"


def test_a_refresh_that_exits_0_and_does_nothing_is_caught_by_its_witness(bare_box, queues):
    line = "[ -e broken ] || echo new-secret | tee token"
    for _ in range(2):
        bare_box.ok(RECIPES / "refresh-credential", "db", "token", line)
    queues.verdict("refresh-db", "refresh")
    bare_box.ok("fleet", "systems", "credential-db")
    assert (bare_box.config / "jobs/queues/refresh-db/output/refresh.txt").read_text() == ""
    (bare_box.project / "broken").touch()
    os.utime(bare_box.project / "token", (0, (began := time.time()) - 86400))
    queues.a_day_passes("refresh-db")
    assert queues.verdict("refresh-db", "refresh", began)["verdict"] == "ok"
    assert "stale" in bare_box.fails(1, "fleet", "systems", "credential-db")
