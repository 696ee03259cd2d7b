import json

from tests.decisions.test_blocks import letters, raised, worker
from tests.support import mac

PULLER = ("fleet", "puller")


def news(box, code=0):
    digest = box.json(*PULLER, code=code)
    changes = {x["what"]: x["text"] for x in digest["changes"] if x["at"] == digest["at"]}
    return digest["sight"], changes


def test_the_digest_says_what_changed_and_takes_no_blind_spell_for_a_change(bare_box, github):
    box, app, session = bare_box, github.app, worker(bare_box)
    box.set("github.repos", "acme/app")
    box.fails(2, *PULLER, "--digest")
    first, second = app.pull(), app.pull()
    run = app.run(first.sha, Tests=None)
    assert news(box) == ("OK", {})
    app.end(run, "failure")
    first.review("CHANGES_REQUESTED")
    id_ = raised(box, session)
    assert news(box)[1] == {
        first.name: "checks failed, review asks for changes, reviews 1",
        f"block {id_}": "is new, task store, state open",
    }
    github.limit()
    second.merge()
    assert news(box, 2) == ("PARTIAL", {})
    (damaged := box.config / "jobs/blocked/open/abcdef.json").write_text("{")
    assert news(box, 2) == ("DOWN", {})
    damaged.unlink()
    github.before.clear()
    assert news(box) == ("OK", {second.name: "is merged"})
    github.asked.clear()
    said = box.ok(*PULLER, "--digest")
    assert (first.url in said, "stranger" in said, github.asked) == (True, False, [])
    with box.editing("puller/digest.json") as record:
        record["at"] -= 1000
    assert box.fails(2, *PULLER, "--digest").startswith("STALE")


def test_two_questions_a_tick_go_to_the_models_and_their_rulings_to_the_raisers(bare_box):
    box, sessions = bare_box, [worker(bare_box, slug) for slug in "abc"]
    mac.program(box.bin, "oracle", """echo '{"decision": "choose", "option": 2}'""")
    box.set("decide.models", json.dumps(["cmd:oracle", "cmd:oracle again"]))
    raised(box, sessions[0], "Drop it?", "--irreversible")
    ids = [raised(box, session) for session in sessions]
    assert box.json(*PULLER)["asked"] == []
    box.set("decide.enabled", "true")
    box.ok("fleet", "freeze")
    assert box.json(*PULLER)["asked"] == []
    box.ok("fleet", "thaw")
    assert [box.json(*PULLER)["asked"] for _ in range(3)] == [ids[:2], ids[2:], []]
    assert sorted(x["sid"] for x in letters(box)) == sorted(x.sid for x in sessions)
    assert box.json("fleet", "blocked", "outstanding")["unapplied"] == 3
