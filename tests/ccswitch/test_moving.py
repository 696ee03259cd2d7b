import itertools
import json
import os
import sys
import threading
import time

import pytest

from fleettools.core import programs
from fleettools.rehearsal.stand_in import Limit, Reply, ServerError, ToolCall, shell
from tests.support.box import Live, until

AGENT = {"description": "dig", "prompt": "dig deep", "run_in_background": True}


@pytest.fixture
def pair(box, accounts):
    """Two accounts, of which a new session gets `a`, with moves turned on."""
    accounts.mint("a", five_hour=0.1)
    accounts.mint("b", five_hour=0.5)
    box.ok("ccswitch", "config", "auto_move", "true")
    return accounts


def pinned(box, accounts, prompt=None):
    """A session with a's token in its environment."""
    box.terminal("cat")
    box.ok("tmux", "set-environment", "-g", "CLAUDE_CODE_OAUTH_TOKEN", accounts["a"].token)
    session = box.by_hand(prompt=prompt)
    box.ok("tmux", "set-environment", "-gu", "CLAUDE_CODE_OAUTH_TOKEN")
    return session


def test_a_session_crosses_the_line_mid_turn_and_goes_on_with_its_sub_agent(box, pair):
    box.ok("fleet", "up", "--statusline")
    before = pair.credentials()
    wait = shell("until [ -e go ]; do sleep 0.05; done")

    main = iter([ToolCall("Agent", AGENT), wait, Reply("main is through")])
    agent = iter([wait, Reply("dug")])

    def step(request):
        if "the goal" not in request.history:
            return next(agent)
        if (found := next(main, Reply("ok"))) is wait:
            until(lambda: len(box.api.requests()) == 3)
            pair["a"].used["five_hour"] = 0.85
        return found

    box.api.script("the goal", *[step] * 9)
    session = Live(box, box.json("start-operator", "one", "--goal", "the goal"))
    until(lambda: "link retargeted" in box.log("ccswitch"))
    assert "five_hour 85%" in box.log("ccswitch")
    seen = len(box.api.requests())
    assert {request.account for request in box.api.requests()} == {"a"}
    (box.project / "go").touch()
    session.hears("dug")
    assert {request.account for request in box.api.requests()[seen:]} == {"b"}
    assert (session.row()["account"], pair.credentials()) == ("b", before)
    until(lambda: "b 5h 50%" in session.screen())
    assert pair.listed()["b"]["windows"]["five_hour"]["used"] == 0.5
    by = {
        g["account"]: g["answers"]
        for g in box.json("ccswitch", "usage", "--by", "account")["groups"]
    }
    assert by == {"a": seen, "b": len(box.api.requests()) - seen}


@pytest.mark.parametrize("window", ["five_hour", "seven_day", "seven_day_sonnet"])
def test_a_walled_session_completes_a_real_turn_elsewhere(box, pair, window):
    session = box.start("one", "--goal", "hello", "--", "--model", "sonnet")
    pair["a"].used[window] = 1
    box.run("msg", "one", "the work")
    assert "the work" in until(lambda: box.api.requests(session.sid)[1:])[0].history
    session.reaches("idle")
    assert [request.account for request in box.api.requests(session.sid)] == ["a", "b"]


def test_between_two_logins_and_back_to_default(box, accounts):
    accounts.login("default", five_hour=0)
    accounts.login("work", five_hour=0.5)
    box.ok("ccswitch", "preflight", "default")
    before, session = accounts.credentials(), box.start("one", "--goal", "hello")
    for name in ("work", "default"):
        box.ok("ccswitch", "switch-me", "--sid", "one")
        assert accounts.of(session) == name
    assert accounts.credentials() == before
    for name, state in (("default", box.home), ("work", box.config / "ccswitch/accounts/work")):
        assert (
            json.loads((state / ".claude.json").read_text())["oauthAccount"]["accountUuid"]
            == accounts[name].id
        )


def test_with_every_account_walled_there_is_one_alert_and_no_loop(box, pair, webhook):
    session = box.start("one", "--goal", "hello")
    for account in pair.values():
        account.used["seven_day"] = 1
    box.run("msg", "one", "the work")
    until(lambda: webhook.messages)
    for _ in range(3):
        box.ok("ccswitch", "snapshot")
    assert [message[:33] for message in webhook.messages] == ["Every account is at a usage limit"]
    assert (session.row()["state"], "retargeted" in box.log("ccswitch")) == ("walled", False)


def test_moves_are_off_until_allowed_and_a_person_is_told_once(box, pair, webhook):
    box.ok("ccswitch", "config", "auto_move", "false")
    session = box.start("one")
    pair["a"].used["five_hour"] = 0.85
    box.fails(1, "ccswitch", "preflight", "a")
    for _ in range(2):
        assert "auto_move true" in box.fails(1, "ccswitch", "auto")
    (message,) = webhook.messages
    assert "ccswitch config auto_move true" in message
    for line in ("switch-me", "switch-drill --sid one"):
        assert box.inside(session, f"ccswitch {line}")[0] == 1
    assert pair.of(session) == "a"


def test_a_hold_a_freeze_the_debounce_and_a_server_error_each_keep_it_in_place(box, pair, webhook):
    session = box.start("one")
    box.api.script("break", ServerError(529))
    box.fails(1, "msg", "one", "break", "--wait")
    box.api.script("break")
    assert box.json("ccswitch", "auto")["sessions"] == []

    pair["a"].used["five_hour"] = 0.85
    box.run("ccswitch", "preflight", "a")
    box.ok("ccswitch", "hold", "--sid", "one")
    assert "it is held" in box.fails(1, "ccswitch", "auto")
    with box.editing("alerts/ledger.json") as ledger:
        ledger["incidents"]["ccswitch"][f"stuck {session.sid}"]["opened_at"] -= 180
    box.run("ccswitch", "auto")
    assert "one has not moved" in webhook.messages[0]
    box.ok("fleet", "freeze", "testing")
    box.ok("ccswitch", "hold", "--release", "--sid", "one")
    assert "testing" in box.fails(1, "ccswitch", "auto")
    box.ok("fleet", "thaw")
    assert "would be moved to b" in box.ok("ccswitch", "auto", "-n")
    assert session.row()["account"] == "a"
    box.ok("ccswitch", "auto")

    pair["a"].used["five_hour"], pair["b"].used["five_hour"] = 0, 0.9
    box.ok("ccswitch", "snapshot")
    assert "less than 120s ago" in box.fails(1, "ccswitch", "auto")
    assert pair.of(session) == "b"


def test_a_failed_login_moves_its_session_and_wakes_it(box, pair):
    session = box.start("one", "--goal", "hello")
    pair["a"].revoked = True
    box.run("msg", "one", "the work")
    session.hears("another account")
    assert pair.listed()["a"]["standing"] == "retired"


def test_a_pinned_session_is_exited_and_resumed_at_a_wall(box, pair):
    session = pinned(box, pair, "the word is walrus")
    assert pair.of(session) == "a"
    pair["a"].used["seven_day"] = 1
    box.run("msg", session.sid, "the work")
    session.hears("another account")
    request = box.api.requests(session.sid)[-1]
    assert (request.account, "walrus" in request.history, session.alive()) == ("b", True, False)
    box.ok("ccswitch", "doctor", "--pinned-remaining")


def test_sub_agents_hold_a_restart_for_an_hour_at_most(box, pair):
    box.hold("dig deep")
    box.api.script("the goal", ToolCall("Agent", AGENT), Reply("It is digging."))
    session = pinned(box, pair)
    box.ok("msg", session.sid, "the goal", "--wait")
    pair["a"].used["five_hour"] = 0.85
    box.run("ccswitch", "preflight", "a")
    until(lambda: "sub-agents are working" in box.run("ccswitch", "auto").stdout)
    assert session.alive()
    (history,) = box.config.glob("jobs/ccswitch/moves/*.json")
    with box.editing(history) as planted:
        planted["held_since"] -= 3600
    box.ok("ccswitch", "auto")
    assert [(row["sid"], row["account"]) for row in box.sessions()] == [(session.sid, "b")]


def test_twelve_restarts_in_a_row_are_the_last(box, pair):
    session = pinned(box, pair, "hello")
    box.set("ccswitch.debounce", "0s")
    thread = json.loads((box.config / f"jobs/sessions/live/{session.pid}.json").read_text())[
        "thread"
    ]
    (history := box.config / f"jobs/ccswitch/moves/{thread}.json").parent.mkdir()
    history.write_text(json.dumps({"moved_at": time.time(), "restarts": 12}))
    pair["a"].used["five_hour"] = 0.85
    box.run("ccswitch", "preflight", "a")
    assert "restarted 12 times" in box.fails(1, "ccswitch", "auto")
    assert session.alive()


def test_a_pinned_session_that_asks_is_restarted_after_its_turn(box, pair):
    session = pinned(box, pair, "hello")
    box.api.script(
        "move yourself", shell("ccswitch switch-me"), lambda request: Reply(request.news)
    )
    box.ok("msg", session.sid, "move yourself")
    until(lambda: "exited and resumed" in box.log("ccswitch"))
    assert "once its turn has ended" in box.ok("fleet", "last", session.sid)
    assert pair.of(session) == "b"


KILLED = """
import os, sys
from fleettools.ccswitch import sweep
steps = iter(range(int(sys.argv[1]), -1, -1))
def die_at_the_nth_change(event, arguments):
    changes = ("os.symlink", "os.rename", "os.mkdir", "os.rmdir", "os.utime", "os.remove")
    if event in changes and "/jobs/" not in str(arguments) and not next(steps):
        os._exit(9)
sys.addaudithook(die_at_the_nth_change)
sweep.sweep()
"""


def test_a_kill_at_any_point_of_a_move_leaves_every_login_intact(box, accounts):
    accounts.login("a", five_hour=0)
    accounts.login("b", five_hour=0.5)
    session, before = box.start("one"), accounts.credentials()
    box.ok("ccswitch", "snapshot")
    box.ok("ccswitch", "config", "auto_move", "true")
    with box.editing("ccswitch/meters/a.json") as meter:
        meter["windows"]["five_hour"] |= {"used": 0.9, "at": time.time() + 600}
    for step in itertools.count():
        code = box.run(sys.executable, "-c", KILLED, step).returncode
        assert accounts.credentials() == before
        assert session.row()["account"] in ("a", "b")
        for abandoned in box.config.glob("ccswitch/accounts/*/.*.lock"):
            os.utime(abandoned, (0, 0))
        if code != 9:
            break
    assert (code, step > 3, accounts.of(session)) == (0, True, "b")


def test_a_restart_that_was_cut_off_is_finished_by_the_next_sweep(box, pair):
    session = pinned(box, pair, "hello")
    box.ok("fleet", "wait", session.sid)
    pair["a"].used["five_hour"] = 0.85
    box.run("ccswitch", "preflight", "a")
    die = "import os; from fleettools.act import resume; resume.resume = lambda _: os._exit(9)"
    box.fails(
        9, sys.executable, "-c", f"{die}; from fleettools.ccswitch import sweep; sweep.sweep()"
    )
    assert box.sessions() == []
    box.ok("ccswitch", "auto")
    assert pair.of(session) == "b"


def test_a_move_waits_for_a_token_refresh_and_says_which_servers_stay_behind(box, accounts):
    accounts.login("a", five_hour=0)
    accounts.mint("b", five_hour=0.5)
    source, target = (box.config / f"ccswitch/accounts/{name}" for name in "ab")
    logins = {"mcpOAuth": {"k": {"serverName": "tracker", "accessToken": "x"}}}
    path = source / ".credentials.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | logins))
    for each in (path, target / ".credentials.json"):
        os.utime(each, (1e9, 1e9))
    session = box.start("one", "--goal", "hello")
    (lock := source / ".oauth_refresh.lock").mkdir()
    assert "Claude Code has held" in box.fails(1, "ccswitch", "switch-me", "--sid", "one")
    assert accounts.of(session) == "a"
    lock.rmdir()
    said = box.fails(0, "ccswitch", "switch-me", "--sid", "one")
    assert "tracker needs signing in to under b" in said
    assert accounts.of(session) == "b"


def test_with_one_account_armed_sessions_are_woken_only_after_a_confirmed_reset(box, accounts):
    accounts.login("default")
    armed, second, unarmed = (box.start(name) for name in ("armed", "second", "unarmed"))
    accounts["default"].used["five_hour"] = 1
    for session in (armed, second, unarmed):
        box.fails(1, "msg", session.sid, "the work", "--wait")
    for session in (armed, second):
        box.ok("nudge", "--sid", session.sid, "--in", "9h", "later")
    assert len(box.json("ccswitch", "snapshot")["walls"]) == 3
    assert "woken" not in box.log("ccswitch")

    accounts["default"].used["five_hour"] = 0
    state = json.loads((path := box.home / ".claude.json").read_text())
    path.write_text(json.dumps(state | {"cachedUsageUtilization": None}))
    box.set("ccswitch.wake_stagger", "1h")
    box.ok("ccswitch", "snapshot")
    until(lambda: box.api.requests())
    assert "woken in 0s" in box.log("ccswitch")
    assert "woken in 3600s" in box.log("ccswitch")
    assert [request.sid for request in box.api.requests()] in ([armed.sid], [second.sid])


def test_a_week_is_told_once_each_at_90_95_and_98(box, accounts, webhook):
    account = accounts.mint("a")
    for used in (0.89, 0.9, 0.93, 0.95, 0.96, 0.98, 0.99):
        account.used["seven_day"] = used
        box.run("ccswitch", "preflight", "a")
        box.ok("ccswitch", "snapshot")
    assert [message.split()[5] for message in webhook.messages] == ["90%", "95%", "98%"]


@pytest.mark.parametrize("drill", ["switch", "walled"])
def test_a_drill_takes_the_real_path_and_spends_nothing(box, pair, drill):
    session = box.start("one")
    calls, listed = [each.model_calls for each in pair.values()], pair.listed()
    assert "link retargeted" in box.ok("ccswitch", f"{drill}-drill", "--sid", "one")
    assert f"DRILL {session.sid}" in box.log("ccswitch")
    assert [each.model_calls for each in pair.values()] == calls
    assert pair.listed()["a"]["standing"] == listed["a"]["standing"] == "room"
    assert pair.of(session) == "b"
    pair["a"].used["five_hour"] = 1
    box.run("ccswitch", "preflight", "a")
    assert "no remedy fired" in box.fails(1, "ccswitch", f"{drill}-drill", "--sid", "one")
    box.ok("fleet-e2e", "--offline", f"--{drill}")


def test_a_limit_that_answers_a_request_from_before_the_move_is_not_the_new_accounts(box, pair):
    session, moved = box.start("one", "--goal", "hello"), threading.Event()
    box.api.script("slow", lambda _: (moved.wait() and box.api.script("slow")) or Limit())
    box.ok("msg", "one", "slow")
    until(lambda: session.times_heard("slow"))
    box.ok("ccswitch", "switch-me", "--sid", "one")
    moved.set()
    session.hears("another account")
    assert pair.listed()["b"]["standing"] == "room"


def test_a_status_line_counts_only_after_an_answer_and_not_just_after_a_move(box, pair):
    session = box.start("one")

    def shown(progress, percent):
        limits = {"five_hour": {"used_percentage": percent}}
        payload = {"session_id": session.sid, "cost": {"total_api_duration_ms": progress}}
        stdin, env = json.dumps(payload | {"rate_limits": limits}), {"CLAUDE_PID": str(session.pid)}
        return box.ok(programs.ours("fleet-hook"), "statusline", stdin=stdin, env=env)

    assert [shown(*each)[12:20] for each in ((1, 20), (1, 20), (2, 30))] == ["a 5h 10%"] * 2 + [
        "a 5h 30%"
    ]
    box.ok("ccswitch", "switch-me", "--sid", "one")
    assert "b 5h 50%" in shown(3, 100)


@pytest.mark.parametrize("broken", [".credentials.json", ".claude.json"])
def test_an_account_that_is_signed_out_or_damaged_is_passed_over(box, pair, broken):
    pair.mint("c", five_hour=0.6)
    session = box.start("one", "--goal", "hello")
    (box.config / "ccswitch/accounts/b" / broken).write_text("{")
    pair["a"].used["five_hour"] = 1
    box.run("msg", "one", "the work")
    session.hears("another account")
    assert box.api.requests()[-1].account == "c"


def test_a_hold_lasts_through_a_resume_and_a_token_in_the_settings_is_nobodys(box, pair):
    session = box.start("one", "--goal", "hello")
    box.ok("ccswitch", "hold", "--sid", "one")
    box.ok("session-exit", "one")
    pair["a"].used["five_hour"] = 0.7
    box.ok("ccswitch", "preflight", "a")
    box.ok("session-resume", "one")
    assert pair.of(session) == "a"
    assert "is for a person" in box.inside(session, "ccswitch adopt --all")[1]
    box.settings(apiKeyHelper="true")
    assert box.sessions()[0]["account"] is None
