import hmac
import http.client
import json
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from fleettools.rehearsal.stand_in import Reply, ToolCall, shell
from tests.support.box import until
from tests.support.dummies import Dummy

SUB = ("fleet", "github", "review-sub")


@pytest.fixture
def session(bare_box, github):
    """It is busy, so its letters stay on disk. Only the test polls."""
    bare_box.set("github.poll_every", "1h")
    return Dummy(bare_box, status="busy", messagingSocketPath="unused")


def subscribe(box, pull, session, *more):
    answer = box.json(*SUB, "add", pull.name, *more, env=session.env)
    until(lambda: "POLL" in box.log("review-sub"))
    return answer


def letters(box):
    found = sorted(box.config.glob("jobs/nudge/mail/*.json"))
    return [json.loads(path.read_text()) for path in found]


def records(box):
    return sorted(box.config.glob("jobs/review-sub/subscriptions/*.json"))


def diagnoses(box, code=0):
    return [row["diagnosis"] for row in box.json(*SUB, "list", code=code)["subscriptions"]]


def test_a_real_session_subscribes_goes_idle_and_is_woken_once_by_its_review(box, github):
    box.set("github.poll_every", "0.2s")
    pull, live = github.app.pull(), box.start("author")
    assert box.inside(live, f"fleet github review-sub add {pull.url}")[0] == 0
    live.reaches("idle")
    review = pull.review("CHANGES_REQUESTED")
    heard = live.hears("a review asks for changes")
    assert f"{pull.url}#pullrequestreview-{review}" in heard
    assert not re.search("stranger|lane", heard)
    pull.merge()
    live.hears("it was merged")
    assert live.times_heard("a review asks for changes") == 1
    until(lambda: not (box.config / "jobs/review-sub/process.json").exists())


def test_a_sub_agents_subscription_wakes_its_parent_and_names_the_lane(box, github):
    box.set("github.poll_every", "0.2s")
    pull, live = github.app.pull(), box.start("driver")
    box.api.script("lane work", shell(f"fleet github review-sub add {pull.name}"), Reply("done"))
    lane = {"description": "lane", "prompt": "lane work", "subagent_type": "general-purpose"}
    box.api.script("delegate", ToolCall("Agent", lane), Reply("delegated"))
    box.ok("msg", live.sid, "delegate")
    (row,) = until(lambda: json.loads(box.run(*SUB, "list", "--json").stdout)["subscriptions"])
    (transcript,) = box.config.glob(f"projects/*/{live.sid}/subagents/agent-*.jsonl")
    assert row["lanes"] == [f"sub-agent {transcript.stem.removeprefix('agent-')}"]
    pull.review()
    assert f"for your lane {row['lanes'][0]}" in live.hears("a review approves")


def test_each_event_is_told_once_and_in_nobody_elses_words(bare_box, github, session):
    box, app, pull = bare_box, github.app, github.app.pull()
    pull.review("COMMENTED")
    assert "a review has comments" in subscribe(box, pull, session, "--lane", "A1")["already"][0]

    def news():
        before = len(letters(box))
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda _: box.ok(*SUB, "poll"), range(3)))
        return re.findall(r"(?m)^(.*): http", "\n".join(x["text"] for x in letters(box)[before:]))

    reply = pull.review("COMMENTED", by="author", body="")
    pull.comments.append({"pull_request_review_id": reply, "in_reply_to_id": 1})
    pull.review("PENDING")
    app.run(pull.sha, Lint="success", Old="cancelled")
    assert news() == []
    app.check(pull.sha, "A stranger's check", "failure", title="A stranger's title")
    app.status(pull.sha, "A stranger's status", "error")
    pull.change(mergeable=False)
    assert news() == ["a check failed", "a check failed", "it conflicts with its base"]
    app.status(pull.sha, "A stranger's status", "error")
    app.run(pull.sha, "backend.yml", test="failure")
    app.run(pull.sha, "frontend.yml", test="success")
    app.run(pull.sha, "broken.yml", ends="startup_failure")
    pull.comments.append({"pull_request_review_id": pull.review("COMMENTED", by="author", body="")})
    assert news() == ["a review has comments", "a check failed", "a check failed"]
    pull.review()
    pull.merge()
    assert news() == ["a review approves", "it was merged, which ends this subscription"]
    assert all("lane A1" in x["text"] and "stranger" not in x["text"] for x in letters(box))
    assert not records(box)
    assert "merged already" in box.fails(1, *SUB, "add", pull.name, env=session.env)


def test_a_crash_between_noting_an_event_and_sending_it_loses_and_repeats_nothing(
    bare_box, github, session
):
    subscribe(bare_box, pull := github.app.pull(), session)
    pull.review()
    (mail := bare_box.config / "jobs/nudge/mail").parent.mkdir(exist_ok=True)
    mail.write_text("in the way")
    bare_box.fails(2, *SUB, "poll")
    mail.unlink()
    bare_box.ok(*SUB, "poll")
    (letter,) = mail.iterdir()
    letter.unlink()  # as the watcher does on delivering it
    bare_box.ok(*SUB, "poll")
    assert not letters(bare_box)


def test_the_list_tells_ok_from_unattributed_from_deaf(bare_box, github, session):
    box, other = bare_box, Dummy(bare_box, messagingSocketPath="unused")
    subscribe(box, github.app.pull(), session)
    box.ok(*SUB, "add", github.app.pull().name, "--sid", other.sid)
    assert diagnoses(box) == ["OK", "UNATTRIBUTED"]
    other.kill()
    assert diagnoses(box, 1) == ["OK", "DEAF"]
    box.ok(*SUB, "remove", "acme/app#2", "--sid", other.sid)
    box.fails(1, *SUB, "remove", "acme/app#2", env=session.env)
    github.limit()
    box.fails(2, *SUB, "poll")
    assert "rate limit" in box.fails(1, *SUB, "list")
    github.before.clear()
    box.ok(*SUB, "poll")
    assert diagnoses(box) == ["OK"]
    assert "stop the poller" in box.ok("fleet", "down")
    assert "nothing polls" in box.fails(1, *SUB, "list")


def test_a_tasks_successor_inherits_and_a_closed_task_that_has_left_is_let_be(
    bare_box, github, session
):
    box, successor = bare_box, Dummy(bare_box, status="busy")
    box.ok("operator-here", "ship", env=session.env)
    subscribe(box, pull := github.app.pull(), session)
    session.kill()
    box.ok("operator-here", "ship", env=successor.env)
    pull.review()
    box.ok(*SUB, "poll")
    assert [letter["sid"] for letter in letters(box)] == [successor.sid]
    box.ok("fleet", "task", "done", "ship")
    successor.kill()
    box.ok(*SUB, "poll")
    assert not records(box)


def test_100_quiet_subscriptions_cost_nothing_and_one_that_changes_is_still_heard(
    bare_box, github, session
):
    box, pulls = bare_box, [github.app.pull(updated_at="2020-01-01T00:00:00Z") for _ in range(100)]
    subscribe(box, pulls[0], session)
    (first,) = records(box)

    def plant(pull, ago):
        record = json.loads(first.read_text()) | {"number": pull.fields["number"], "changed_at": 0}
        record["seen"] |= {"at": time.time() - ago, "head": pull.sha}
        first.with_name(first.name.replace("+1+", f"+{record['number']}+")).write_text(
            json.dumps(record)
        )

    for pull in pulls:
        plant(pull, 0)
    box.ok(*SUB, "poll")
    github.asked.clear()
    box.ok(*SUB, "poll")
    plant(pulls[0], 601)  # as each is, once in ten minutes
    assert box.json(*SUB, "poll")["looked"] == [pulls[0].name]
    assert [status for _, status in github.asked] == [304] * 7
    pulls[50].review()
    assert box.json(*SUB, "poll")["told"] == [pulls[50].name]


def test_the_listener_takes_a_signed_event_and_nothing_else(bare_box, github, session):
    box = bare_box
    subscribe(box, pull := github.app.pull(), session)
    (box.config / "fleet-webhook-secret").write_text("\ufeffsecret\r\n")
    listener = box.spawn(*SUB, "listen", "--port", 0)
    address = listener.stdout.readline().split("/")[2]

    def post(body, key=b"secret", **headers):
        signed = {"X-Hub-Signature-256": f"sha256={hmac.new(key, body, 'sha256').hexdigest()}"}
        connection = http.client.HTTPConnection(address)
        connection.request("POST", "/github", body, signed | headers)
        return connection.getresponse().status

    pull.review()
    event = json.dumps(
        {"repository": {"full_name": "Acme/App"}, "pull_request": {"number": 1}}
    ).encode()
    assert post(event, b"guess") == post(event, **{"X-Hub-Signature-256": "é"}) == 401
    assert post(b"", **{"Content-Length": "2000000"}) == 413
    assert post(b"payload=form") == 400
    assert not letters(box)
    assert post(event, **{"X-GitHub-Delivery": "1"}) == 202
    until(lambda: letters(box))
    assert post(event, **{"X-GitHub-Delivery": "2"}) == 409
    box.ok(*SUB, "poll")
    assert len(letters(box)) == 1
