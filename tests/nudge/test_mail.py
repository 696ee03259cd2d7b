import random
import re
import signal
import sys
from pathlib import Path

from fleettools.rehearsal.soak.wall_clock import WallClock
from tests.support.box import Live, until

QUEUE = """
import sys
from fleettools.core import command
from fleettools.sessions.msg import msg
for n in range(int(sys.argv[1])):
    for target in sys.argv[2:]:
        assert command.run(msg, "msg", ["--queue", target, f"letter-{n}."]) == 0
"""


def mail(box):
    return box.json("nudge", "--list")["mail"]


def letters(session):
    prompts = " ".join(str(line["message"]) for line in session.prompts())
    return [int(n) for n in re.findall(r"letter-(\d+)\.", prompts)]


def test_200_messages_arrive_once_and_in_order_though_the_watcher_is_killed_20_times(box):
    sessions, chance = [box.start(f"s{n}") for n in range(5)], random.Random(4)
    box.ok("fleet", "freeze")
    box.ok(sys.executable, "-c", QUEUE, 40, *(session.sid for session in sessions))
    box.ok("fleet", "thaw")
    for kill in range(20):
        # Some deaths come just after a write, and the others wherever five deliveries then are.
        cue, count = chance.choice(["sending", "delivered"]), kill * 7 + chance.randint(1, 5)
        until(lambda n=count, cue=cue: box.log("msg").count(cue) >= n)
        (watcher := box.watcher).signal(signal.SIGKILL)
        until(lambda watcher=watcher: not watcher.alive())
        assert "restarted" in box.ok("watcher-doctor")
    until(lambda: not mail(box), timeout=150)
    assert [letters(session) for session in sessions] == [list(range(40))] * 5


def test_a_sender_killed_just_before_or_after_writing_is_repeated_only_in_the_first_case(box):
    session = box.start("one")
    box.ok("fleet", "freeze")
    for n, written in enumerate(("None", "post(*arguments)")):
        box.ok("msg", "--queue", "one", f"letter-{n}.")
        box.watcher.signal(signal.SIGKILL)
        script = f"""
import os
from fleettools.act import inbox
from fleettools.core import freeze
from fleettools.nudge.desk import Desk
freeze.notice = lambda: None
inbox.post = lambda *arguments, post=inbox.post: ({written}, os._exit(9))
Desk({box.task("one")["thread"]!r}, None).visit()
"""
        box.fails(9, sys.executable, "-c", script)
        box.ok("fleet", "thaw")
        box.ok("watcher-doctor")
        until(lambda: not mail(box))
        box.ok("fleet", "wait", "one")
        box.ok("fleet", "freeze")
    assert letters(session) == [0, 1]


def test_mail_resumes_an_expired_session_through_the_cap(box):
    session = box.start("one", "--goal", "the word is walrus")
    box.ok("fleet", "task", "done", "one")
    box.set("session_cap.expire_after", "0s")
    box.ok("nudge", "--sid", "one", "--file", "flag", "asked for")
    until(lambda: box.run("session-cap", "expire") and not session.alive())
    box.start("filler")
    box.cap(1)
    box.ok("msg", "--queue", session.sid, "are you there?")
    until(lambda: "1 of 1 sessions" in box.log("nudge"))
    assert len(box.sessions()) == 1
    box.ok("session-exit", "filler")
    session.hears("are you there?")
    assert "walrus" in box.api.requests(session.sid)[-1].history

    again = Live(box, *box.sessions())
    until(lambda: box.run("session-cap", "expire") and not again.alive())
    (box.project / "flag").touch()
    session.hears("asked for")


def test_mail_that_cannot_be_delivered_is_kept_reported_and_holds_expiry(box, webhook):
    session = box.start("one", "--goal", "hello")
    box.ok("session-exit", "one")
    assert "session-resume" in box.fails(0, "msg", "--queue", "one", "secret letter-0.")
    until(lambda: webhook.messages)
    assert f"Mail for {session.sid} is kept" in webhook.messages[0]
    assert box.sessions() == []

    box.settings(crossSessionInbound="refuse")
    box.ok("session-resume", "one")
    assert "crossSessionInbound" in box.fails(0, "msg", "--queue", "one", "letter-1.")
    until(lambda: "crossSessionInbound" in box.ok("fleet", "alert"))
    assert "undelivered mail" in box.ok("session-cap", "expire", "-n")
    assert mail(box)[0]["count"] == 2
    box.settings(crossSessionInbound="accept")
    box.ok("session-exit", "one")
    box.ok("session-resume", "one")
    until(lambda: letters(session) == [0, 1] and webhook.messages[-1].startswith("Cleared"))
    assert "secret" not in str(webhook.messages)
    box.fails(1, "msg", "--queue", "11111111-1111-4111-8111-111111111111", "to nobody")


def test_a_broken_letter_is_kept_and_the_next_has_its_turn(box):
    session, finish = box.busy("one")
    for n in range(2):
        box.ok("msg", "--queue", "one", f"letter-{n}.")
    (broken := Path(mail(box)[0]["path"])).write_text("{")
    finish.set()
    session.hears("letter-1.")
    until(lambda: broken.name in box.ok("fleet", "alert"))
    box.ok("nudge", "--stop", "--mail", "--sid", "one")
    until(lambda: broken.name not in box.ok("fleet", "alert"))


def test_a_session_with_no_inbox_gets_its_mail_once_the_draft_has_gone(box):
    box.env |= {"ANTHROPIC_AUTH_TOKEN": "fake"}
    session = box.start("one", "--", "--bare")
    session.type("my draft")
    box.ok("msg", "--queue", "one", "letter-0.")
    until(lambda: "has a draft" in box.log("nudge"))
    assert "my draft" in session.screen()
    session.press("C-u")
    assert "my draft" not in session.hears("letter-0.")


def test_mail_that_waits_for_a_slot_goes_after_the_clock_is_set_back(bare_box):
    box, clock = bare_box, WallClock(bare_box)
    box.ok("fleet", "up")
    one = box.start("one", "--goal", "hello")
    box.ok("fleet", "task", "done", "one")
    clock.set(3 * 86400)
    box.set("session_cap.expire_after", "0s")
    box.ok("session-cap", "expire")
    box.cap(0)
    box.ok("msg", "--queue", "one", "the letter")
    until(lambda: "0 of 0 sessions" in box.log("nudge"))
    clock.set(0)
    box.cap(1)
    one.hears("the letter")
