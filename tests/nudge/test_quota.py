import json
import time

import pytest

from tests.support.box import until
from tests.support.dummies import Dummy, asked, said


@pytest.mark.parametrize(
    ("minutes", "recorded", "code"),
    [(49, None, 0), (51, None, 1), (51, (0, 60), 0), (6, (0, -1), 1), (6, (10, -1), 0)],
)
def test_contact_check(bare_box, minutes, recorded, code):
    """`recorded` is how many minutes ago the status line ran, and the expiry that it saw."""
    session = Dummy(bare_box, asked("hi", ago=minutes * 60), said("hello", ago=minutes * 60))
    if recorded:
        payload = {"prompt_cache": {"expires_at": time.time() + recorded[1]}}
        (path := bare_box.config / f"jobs/statusline/{session.sid}.json").parent.mkdir(parents=True)
        path.write_text(json.dumps({"at": time.time() - recorded[0] * 60, "payload": payload}))
    answer = bare_box.json("fleet", "contact-check", session.sid, code=code)
    assert answer["cache"] == ["warm", "cold"][code]
    session.transcript.write_text("not a transcript\n")
    assert bare_box.json("fleet", "contact-check", session.sid, code=2)["cache"] == "unknown"


def test_speculative_mail_never_reaches_a_cold_session_but_other_post_does(box, webhook):
    session = box.start("one", "--goal", "hello")
    box.ok("msg", "--queue", "--if-warm", "one", "while warm")
    session.hears("while warm")
    box.set("cache.cold_after", "0s")
    box.ok("msg", "--queue", "--if-warm", "one", "while cold")
    box.ok("msg", "--queue", "one", "real mail")
    box.ok("nudge", "--sid", "one", "--in", "0s", "asked for")
    session.hears("real mail")
    session.hears("asked for")
    assert session.times_heard("while cold") == 0
    assert "one was not contacted" in webhook.messages[0]


def test_keep_alive_is_off_by_default_bounded_and_only_for_open_work(box, webhook):
    open_, closed = box.start("open", "--goal", "hello"), box.start("closed", "--goal", "hello")
    box.ok("fleet", "task", "done", "closed")
    assert "keep_alive.enabled" in box.fails(1, "fleet", "keep-alive")
    box.set("keep_alive.enabled", "true")
    assert box.json("fleet", "keep-alive")["touched"] == []
    box.set("keep_alive.after", "0s")
    box.ok("fleet", "freeze")
    box.fails(1, "fleet", "keep-alive")
    box.ok("fleet", "thaw")
    for touches in (1, 2, 3):
        assert box.json("fleet", "keep-alive")["touched"] == [open_.sid]
        until(lambda n=touches: open_.times_heard("cache warm") == n)
        box.ok("fleet", "wait", "open")
    assert box.json("fleet", "keep-alive")["touched"] == []
    box.set("keep_alive.times", 9)
    box.set("cache.cold_after", "0s")
    for _ in range(2):
        assert box.json("fleet", "keep-alive")["touched"] == []
    (message,) = webhook.messages
    assert message.startswith("open has open work and is cold")
    assert len(closed.heard()) == 1


def test_turning_keep_alive_on_loads_its_job(bare_box):
    bare_box.set("schedule.manager", "built-in")
    assert "keep-alive" not in bare_box.ok("fleet", "up")
    bare_box.set("keep_alive.enabled", "true")
    until(lambda: "KEEP-ALIVE OK" in bare_box.log("keep-alive"))
