import json
import os
import shutil

import psutil
import pytest

from tests.support import mac
from tests.support.box import Live, until


def test_login_is_the_clis_own_and_the_second_account_points_to_the_terms(box, accounts):
    accounts.login("default")
    before = accounts.credentials()
    shown = accounts.login("work", five_hour=0.42)
    assert "ccswitch config auto_move true" in shown
    assert "legal-and-compliance" in shown
    assert "sk-ant" not in shown
    assert accounts.credentials().items() > before.items()
    listed = accounts.listed()
    assert listed["work"]["windows"]["five_hour"]["used"] == 0.42
    assert listed["default"]["standing"] == "unmeasured"
    assert "████░░░░░░ 42%" in box.ok("ccswitch", "list")
    box.ok("ccswitch", "doctor")
    box.fails(1, "ccswitch", "remove", "default")
    assert sum(each.model_calls for each in accounts.values()) == 0


def test_mint_runs_setup_token_and_keeps_what_is_pasted_privately(box, accounts):
    spare = box.subscription("spare")
    pane = box.terminal('ccswitch mint spare; echo "exit=$?"; cat')
    accounts.answer(pane, "Paste code", "spare#x")
    accounts.answer(pane, "Paste that token", spare.token)
    until(lambda: "exit=0" in box.screen(pane))
    (path,) = accounts.credentials()
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert box.run("grep", "-rlF", spare.token, box.home).stdout.split() == [str(path)]
    assert "already the account spare" in box.fails(
        1, "ccswitch", "mint", "twin", "--stdin", stdin=f"\ufeff{spare.token}\r\n"
    )


@pytest.mark.parametrize(
    ("name", "token", "code"),
    [("../x", "t" * 20, 64), ("Default", "t" * 20, 1), ("a", "", 64), ("a", "two words here", 64)],
)
def test_a_bad_name_or_token_keeps_nothing(bare_box, name, token, code):
    bare_box.fails(code, "ccswitch", "mint", name, "--stdin", stdin=token)
    assert not (bare_box.config / "ccswitch").exists()


def test_trust_servers_settings_and_history_are_shared_and_survive_removal(box, accounts):
    accounts.mint("a")
    own = json.loads((state := box.home / ".claude.json").read_text())
    server = {"command": "sleep", "args": ["607"]}
    state.write_text(json.dumps(own | {"mcpServers": {"x": server}, "primaryApiKey": "sk-own"}))
    session = box.start("one", "--goal", "remember walrus")
    assert accounts.of(session) == "a"
    assert ["sleep", "607"] in [p.cmdline() for p in psutil.Process(session.pid).children()]
    session.enter("typed words")
    session.hears("typed words")
    until(lambda: (kept := box.config / "history.jsonl").exists() and "typed" in kept.read_text())
    assert box.inside(session, "ccswitch whoami")[1].splitlines()[-2:] == ["a", "exit=0"]
    assert "not inside a session" in box.fails(1, "ccswitch", "whoami")
    assert "a 5h 10% 7d 10%" in box.ok("fleet", "status")
    assert "1 sessions are on a" in box.fails(1, "ccswitch", "remove", "a")

    folder = box.config / "ccswitch/accounts/a"
    assert "sk-own" not in (folder / ".claude.json").read_text()
    (folder / "new-in-this-version").write_text("kept")
    state.write_text(json.dumps(own))
    box.ok("ccswitch", "snapshot")
    assert json.loads((folder / ".claude.json").read_text())["mcpServers"] == {}
    box.ok("session-exit", "one")
    box.ok("ccswitch", "remove", "a")
    assert not folder.exists()
    assert (box.config / "new-in-this-version").read_text() == "kept"
    assert box.ok("fleet", "last", "one")


def test_a_child_gets_a_link_of_its_own(box, accounts):
    accounts.mint("a")
    parent = box.start("parent")
    box.inside(parent, "start-operator child; nudge --in 1h later")
    pids = [*(row["pid"] for row in box.sessions()), box.watcher.pid]
    folders = [psutil.Process(pid).environ().get("CLAUDE_CONFIG_DIR") for pid in pids]
    assert (len(set(folders)), folders[-1]) == (3, None)


def test_starts_at_once_spread_out(box, accounts):
    for name, used in (("a", 0.1), ("b", 0.1), ("c", 0.5), ("full", 0.9)):
        accounts.mint(name, five_hour=used)
    show = 'readlink "$CLAUDE_CONFIG_DIR"; exec sleep 600'
    racing = [box.spawn("ccswitch", "exec", "--", "sh", "-c", show) for _ in range(20)]
    chosen = [os.path.basename(each.stdout.readline().strip()) for each in racing]
    assert {name: chosen.count(name) for name in accounts} == {"a": 9, "b": 8, "c": 3, "full": 0}


def test_with_no_reading_it_uses_default_and_says_so(box, accounts):
    accounts.login("default")
    box.ok("ccswitch", "mint", "a", "--stdin", stdin=box.subscription("a").token)
    assert "default is used unmeasured" in box.ok("ccswitch", "best")
    assert accounts.of(box.start("one")) == "default"
    assert "unmeasured" in box.log("ccswitch")


def test_readers_never_probe_and_a_minted_account_is_called_only_when_allowed(box, accounts):
    box.set("ccswitch.probe_every", "300s")
    accounts.login("work")
    spare = accounts["spare"] = box.subscription("spare", seven_day=1.03)
    box.ok("ccswitch", "mint", "spare", "--stdin", stdin=spare.token)
    for line in ("list", "best", "doctor", "pace", "auto", "snapshot", "preflight work"):
        box.run("ccswitch", *line.split())
    assert (accounts["work"].usage_reads, spare.model_calls) == (1, 0)
    box.ok("ccswitch", "config", "auto_move", "true")
    for line in ("snapshot", "snapshot", "preflight spare"):
        box.run("ccswitch", *line.split())
    assert spare.model_calls == 1
    assert "seven_day 103%" in box.fails(1, "ccswitch", "preflight", "spare")
    written = json.loads((box.config / "jobs/ccswitch/snapshot.json").read_text())
    assert [row["standing"] for row in written["accounts"]] == ["capped", "room"]
    assert "added the account work" in written["feed"][0]["text"]


def test_only_a_failed_login_retires_an_account(box, accounts, webhook):
    account = accounts.mint("a")
    unreachable = {"ANTHROPIC_BASE_URL": f"{box.api.url}/down"}
    box.fails(2, "ccswitch", "preflight", "a", env=unreachable)
    assert accounts.listed()["a"]["standing"] == "room"
    account.revoked = True
    assert "ccswitch mint a" in box.fails(1, "ccswitch", "preflight", "a")
    box.fails(1, "ccswitch", "exec", "--account", "a", "--", "claude")
    box.fails(1, "ccswitch", "doctor")
    box.ok("ccswitch", "snapshot")
    assert "run ccswitch mint a" in webhook.messages[0]
    accounts.mint("a")
    assert accounts.listed()["a"]["standing"] == "room"


def test_on_a_mac_a_login_runs_from_its_own_folder_and_counts_as_pinned(box, accounts):
    accounts.login("work")
    mac.set_memory(box)
    assert accounts.of(box.start("one")) == "work"
    assert box.json("ccswitch", "doctor", "--pinned-remaining", code=1)["pinned"] == 1


def test_an_api_key_is_left_alone_and_a_strange_token_is_not_called_default(box, accounts):
    accounts.login("default")
    accounts.mint("a")
    show = ("ccswitch", "exec", "--", "sh", "-c", 'echo "$CLAUDE_CONFIG_DIR|$ANTHROPIC_API_KEY"')
    assert box.ok(*show, env={"ANTHROPIC_API_KEY": "k"}) == "|k"
    box.ok("tmux", "set-environment", "-g", "CLAUDE_CODE_OAUTH_TOKEN", "a-strange-token")
    assert box.inside(box.by_hand(), "ccswitch whoami")[0] == 2


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_the_shell_function_places_warns_and_falls_back(box, accounts, shell):
    if not (program := shutil.which(shell)):
        pytest.skip(f"{shell} is not installed")
    accounts.mint("a")
    box.cap(0)
    (script := box.home / "init").write_text(box.ok("fleet", "shell-init", shell))
    (box.bin / "claude").unlink()
    mac.program(box.bin, "claude", 'printf "%s|" "${CLAUDE_CONFIG_DIR:+linked}" "$@"; exit 7')
    said = box.fails(7, program, "-c", f"source {script}; claude -p 'two words' --json")
    assert said.startswith("linked|-p|two words|--json|")
    assert "the fleet is full" in said
    assert box.fails(7, program, "-c", f"source {script}; claude mcp list").startswith("|mcp|")
    (box.config / "fleet.toml").write_text("broken")
    assert box.fails(7, program, "-c", f"source {script}; claude hi").startswith("|hi|")
    script.write_text(script.read_text().replace("/ccswitch", "/deleted"))
    assert box.fails(7, program, "-c", f"source {script}; claude hi").startswith("|hi|")


def test_adopt_resumes_idle_sessions_in_their_own_panes(box, accounts):
    accounts.login("default")
    ours, typed = (
        box.start("ours", "--goal", "hello", env={"MINE": "kept"}),
        box.by_hand(prompt="hello"),
    )
    busy, finish = box.busy("busy")
    accounts.mint("a", five_hour=0)
    assert box.json("ccswitch", "doctor", "--pinned-remaining", code=1)["pinned"] == 3
    assert "2 of 3 are movable" in box.fails(1, "ccswitch", "adopt", "--all")
    finish.set()
    box.ok("fleet", "wait", "busy")
    box.ok("ccswitch", "adopt", "busy")
    rows = {row["sid"]: row for row in box.sessions()}
    for before in (ours, typed, busy):
        after = Live(box, rows[before.sid])
        assert (after.pane, after.pid != before.pid) == (before.pane, True)
        assert accounts.of(after) == "default"
    assert psutil.Process(rows[ours.sid]["pid"]).environ()["MINE"] == "kept"
    box.ok("ccswitch", "doctor", "--pinned-remaining")
    after.roster_file.write_text("{")
    box.fails(2, "ccswitch", "doctor", "--pinned-remaining")
