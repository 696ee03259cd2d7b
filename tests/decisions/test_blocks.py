import http.client
import json
import shlex
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from fleettools.rehearsal.stand_in import Reply, shell
from tests.dashboards.test_top import Screen
from tests.dashboards.test_web import BROWSER, MARKUP
from tests.support.box import until
from tests.support.dummies import Dummy

BLOCKED = ("fleet", "blocked")
CHOICE = ("--option", "SQLite", "--option", "Redis", "--recommend", "SQLite")


def worker(box, slug="store"):
    """It is busy, so its letters stay on disk."""
    session = Dummy(box, status="busy", messagingSocketPath="unused")
    box.ok("operator-here", slug, env=session.env)
    return session


def raised(box, session, question="Which store?", *more):
    return box.json(*BLOCKED, "raise", question, *CHOICE, *more, env=session.env)["id"]


def letters(box, *, take=True):
    paths = sorted(box.config.glob("jobs/nudge/mail/*.json"))
    found = [json.loads(path.read_text()) for path in paths]
    for path in paths if take else ():
        path.unlink()
    return found


def counts(box, code=0):
    found = box.json(*BLOCKED, "outstanding", code=code)
    return {k: v for k, v in found.items() if k not in ("verdict", "notes", "oldest_seconds")}


@pytest.mark.skipif(not BROWSER, reason="no Chromium or Chrome is installed")
def test_a_real_session_raises_a_block_and_applies_the_answer_from_a_browser(box, webhook):
    box.commit(box.project)
    (box.project / "queue").mkdir()
    (box.project / "queue/one").touch()
    ask = shlex.join([*BLOCKED, "raise", f"Which store? {MARKUP}", *CHOICE, "--irreversible"])
    box.api.script("choose a store", shell(f"drive-gate arm --queue queue; {ask}"), Reply("Asked."))
    live, bystander = box.start("store", "--goal", "choose a store"), box.start("bystander")
    (block,) = box.json(*BLOCKED, "list")["blocks"]
    assert box.task("store")["state"] == "awaiting-human"
    assert "RELEASED" in box.log("drive-gate")
    assert f"fleet blocked answer {block['id']} TEXT" in webhook.messages[0]
    apply = f"rm queue/one; fleet blocked applied {block['id']} --evidence done --revision HEAD"
    box.api.script("a person who answered: Redis, please", shell(apply), Reply("Applied."))
    url = json.loads(box.spawn("fleet", "web", "--json").stdout.readline())["url"]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=BROWSER).new_page()
        page.goto(url)
        expect.set_options(timeout=40_000)
        expect(page.locator("#questions")).to_contain_text(MARKUP)
        page.get_by_role("button", name="Redis").click()
        page.keyboard.type(", please")
        for _ in range(2):  # what is typed outlasts a refresh
            page.wait_for_event("response")
        page.keyboard.press("Enter")
        expect(page.locator("#questions")).to_contain_text("Recorded as a person's answer")
    until(lambda: counts(box)["total"] == 0)
    shown = box.json(*BLOCKED, "show", block["id"])
    assert (shown["answer"]["kind"], shown["applied"]["kind"]) == ("person", "session")
    assert shown["verified"]["source"] == box.git(box.project, "rev-parse", "HEAD")
    assert (live.times_heard("who answered"), bystander.heard()) == (1, [])
    assert box.task("store")["state"] == "active"


def test_an_answer_in_top_resumes_a_raiser_that_had_expired(box):
    live = box.start("store", "--goal", "hello")
    box.ok(*BLOCKED, "raise", "[red]Which store?", *CHOICE, "--task", "store")
    box.set("session_cap.expire_after", "0s")
    until(lambda: box.run("session-cap", "expire") and not live.alive())
    top = Screen(box, "fleet top")
    top.shows("1 question, b to answer. store: [red]Which store?")
    top.answer("b", "2. Redis", "2")
    live.hears("a person who answered: Redis")


def test_the_pages_write_takes_its_token_and_its_own_origin(bare_box):
    box, id_ = bare_box, raised(bare_box, session := worker(bare_box), "Drop it?", "--irreversible")

    def post(url, query=None, **headers):
        usual = {"Origin": f"http://{url.netloc}", "Content-Type": "application/json"}
        connection = http.client.HTTPConnection(url.netloc, timeout=60)
        body = json.dumps({"id": id_, "text": "--json; $(no)"})
        connection.request("POST", f"/answer?{query or url.query}", body, usual | headers)
        return (reply := connection.getresponse()).status, reply.read().decode()

    def served(env=None):
        return urlsplit(
            json.loads(box.spawn("fleet", "web", "--json", env=env).stdout.readline())["url"]
        )

    url = served()
    assert post(url, "token=guess")[0] == post(url, Origin="http://other.example")[0] == 403
    assert post(url, Host="other.example", Origin="http://other.example")[0] == 403
    assert post(url, **{"Content-Type": "text/plain"})[0] == 400
    assert "only a person" in post(served(session.env))[1]
    assert json.loads(post(url)[1])["block"]["answer"]["text"] == "--json; $(no)"
    assert "that stands" in post(url)[1]


def test_of_many_answers_at_once_the_first_stands_and_the_others_are_told(bare_box):
    box, id_ = bare_box, raised(bare_box, worker(bare_box))
    with ThreadPoolExecutor(6) as pool:
        done = list(pool.map(lambda n: box.run(*BLOCKED, "answer", id_, f"way {n}"), range(6)))
    (first,) = (f"way {n}" for n, each in enumerate(done) if each.returncode == 0)
    assert sum(f"that stands: {first}" in each.stderr for each in done) == 5
    (letter,) = letters(box)
    assert first in letter["text"]


def test_a_sessions_answer_is_its_own_and_settles_nothing_that_is_a_persons(bare_box):
    box, session, other = bare_box, worker(bare_box), Dummy(bare_box)
    box.fails(64, *BLOCKED, "raise", "Which?", "--option", "a", env=session.env)
    box.fails(1, *BLOCKED, "raise", "Which?", *CHOICE)
    reserved = raised(box, session, "Drop it?", "--out-of-plan")
    box.ok(*BLOCKED, "withdraw", reserved, env=session.env)
    assert box.task("store")["state"] == "active"
    reserved, usual = raised(box, session, "drop it"), raised(box, session)
    assert raised(box, session) == usual
    for env in (other.env, {"CLAUDECODE": "1"}):
        assert "only a person" in box.fails(1, *BLOCKED, "answer", reserved, "yes", env=env)
    box.ok(
        "fleet", "task", "accept", "store", f"fleet blocked answer {reserved} yes", env=session.env
    )
    assert "only a person" in box.fails(1, "fleet", "task", "check", "store")
    assert (
        box.json(*BLOCKED, "answer", usual, "2", env=other.env)["block"]["answer"]["kind"]
        == "session"
    )
    assert "and no person, who answered: Redis" in letters(box)[0]["text"]
    assert box.task("store")["state"] == "awaiting-human"
    box.fails(1, *BLOCKED, "withdraw", usual, env=session.env)
    box.fails(1, *BLOCKED, "applied", usual, "--evidence", "x", env=other.env)
    box.fails(1, *BLOCKED, "applied", reserved, "--evidence", "x", env=session.env)
    box.ok(*BLOCKED, "withdraw", reserved)
    assert "withdrawn" in letters(box)[0]["text"]
    assert "not verified" in box.ok(*BLOCKED, "applied", usual, "--evidence", "x", env=session.env)
    box.commit(box.project)
    verify = (*BLOCKED, "applied", usual, "--evidence", "I ran it", "--revision")
    box.fails(1, *verify, "nonesuch", env=other.env)
    assert box.json(*verify, "main", env=other.env)["state"] == "verified"


def test_the_sweep_chases_an_answer_to_a_successor_and_then_tells_a_person(bare_box, webhook):
    box, first = bare_box, worker(bare_box)
    box.set("blocks.reminders", 1)
    box.ok(*BLOCKED, "answer", id_ := raised(box, first), "Redis")

    def swept(*, hours=0):
        with box.editing(f"blocked/open/{id_}.json") as record:
            record["told_at"] -= 3600 * hours
        box.ok(*BLOCKED, "sweep")
        return [letter["sid"] for letter in letters(box)]

    assert [swept(hours=1), swept(), swept(), swept()] == [[first.sid], [first.sid], [], []]
    first.kill()
    assert swept() == []
    assert "its session has gone" in webhook.messages[-1]
    assert counts(box) == {"total": 1, "unanswered": 0, "unapplied": 1, "needs": 0, "gone": 1}
    second = worker(box)
    assert [swept(), swept(hours=1), swept(hours=9)] == [[second.sid], [second.sid], []]
    assert "does not apply it" in webhook.messages[-1]
    box.ok(*BLOCKED, "needs", id_, "a Redis server", env=second.env)
    assert (swept(hours=99), counts(box)["needs"]) == ([], 1)
    assert "not applied" in box.fails(1, "fleet", "task", "done", "store", env=second.env)
    box.ok(*BLOCKED, "needs", id_, "port 6379", "--met")
    assert "you now have: port 6379" in letters(box)[0]["text"]
    box.ok(*BLOCKED, "withdraw", id_)
    assert "DO NOT APPLY" in letters(box)[0]["text"]


def test_no_answer_passes_to_another_question_or_outlives_its_becoming_a_persons(bare_box):
    box, session = bare_box, worker(bare_box)
    box.ok("fleet", "task", "park", "store")
    box.fails(64, *BLOCKED, "answer", first := raised(box, session, "Drop age > 30?"), "3")
    box.ok(*BLOCKED, "answer", first, "yes", env=session.env)
    assert box.task("store")["state"] == "awaiting-human", "a person parked it"
    again = {raised(box, session, "Drop age > 30?", "--irreversible") for _ in range(2)}
    assert len({first, *again, raised(box, session, "Drop age < 30?")}) == 3
    box.ok(*BLOCKED, "sweep")
    assert (letters(box), box.json(*BLOCKED, "show", first)["state"]) == ([], "withdrawn")
    box.fails(1, "fleet", "config", "decide.enabled", "true", env=session.env)


def test_a_fresh_session_is_told_of_its_tasks_blocks_in_its_first_prompt(box):
    session = worker(box)
    id_ = raised(box, session)
    session.kill()
    assert f"Its block {id_} is open" in box.start("store", "--goal", "go on").heard()[0]


def test_a_count_that_could_not_be_taken_is_absent(bare_box):
    box, session = bare_box, worker(bare_box)
    assert counts(box)["total"] == 0
    raised(box, session)
    session.kill()
    Dummy(box).roster_file.write_text("{")
    assert counts(box, 2) == {"total": 1, "unanswered": 1, "unapplied": 0, "needs": 0}
    (box.config / "jobs/blocked/open/abcdef.json").write_text("{")
    box.fails(2, *BLOCKED, "sweep")
    assert (
        counts(box, 2)
        == {}
        == json.loads((box.config / "jobs/blocked/snapshot.json").read_text())["counts"]
    )
