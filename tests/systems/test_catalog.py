import gzip
import json
import os
import random
import time
from datetime import UTC, datetime

from fleettools.core import clock, process, words
from fleettools.schedules import jobs
from fleettools.systems import catalog, logs, signals
from tests.support import mac
from tests.support.box import ROOT, until
from tests.support.dummies import Dummy


def stamp(ago):
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(time.time() - ago))


def state(tmp_path, type, **fields):
    return signals.read({"type": type} | fields, signals.Scene(str(tmp_path))).state


def test_each_kind_of_signal(tmp_path):
    (tmp_path / "d").mkdir()
    (tmp_path / "d/a.json").write_text(
        json.dumps({"n": {"m": 5}, "up": True}), encoding="utf-8-sig"
    )
    (old := tmp_path / "d/b.json").write_text(json.dumps({"n": {"m": 9}, "up": True}))
    os.utime(old, (1, 1))
    cases = [
        ("ok", "file-age", {"path": "d/a.json", "stale_after": "1h"}),
        ("stale", "file-age", {"path": "~/d/b.json", "stale_after": "1h"}),
        ("down", "file-age", {"path": "gone", "stale_after": "1h"}),
        ("unknown", "file-age", {"path": "d/a.json", "stale_after": "soon"}),
        ("ok", "file-match", {"path": "d/a.json", "pattern": '"up"'}),
        ("down", "file-match", {"path": "d/a.json", "pattern": "u."}),
        ("unknown", "file-match", {"path": "d", "pattern": "x"}),
        ("ok", "newest-match", {"glob": "d/*.json", "stale_after": "1h"}),
        ("down", "newest-match", {"path": "d/*.json", "stale_after": "1h", "pattern": "9"}),
        ("ok", "dir-predicate", {"path": "d", "field": "up", "equals": True}),
        ("down", "dir-predicate", {"path": "d", "field": "n.m", "max": 8}),
        ("unknown", "dir-predicate", {"path": "gone", "field": "up"}),
        ("ok", "json-value", {"path": "d/a.json", "field": "n.m", "min": 5}),
        ("down", "json-value", {"path": "d/a.json", "field": "n.m", "min": 6}),
        ("unknown", "json-value", {"path": "d/a.json", "field": "x", "min": 6}),
        ("ok", "self", {}),
        ("unknown", "command", {"run": "true"}),
    ]
    assert [state(tmp_path, kind, **fields) for _, kind, fields in cases] == [c[0] for c in cases]


def test_a_log_in_colour_with_iso_times_across_rotations_and_sleep(tmp_path, monkeypatch):
    def read():
        return state(tmp_path, "log-match-age", path="x.log", pattern="backup OK", stale_after="1h")

    (log := tmp_path / "x.log").write_text(f"{stamp(7200)} backup OK\n")
    assert read() == "stale"
    with monkeypatch.context() as asleep:
        asleep.setattr(clock, "awake_since", lambda now: now - 60)
        assert read() == "ok"
    iso = datetime.now(UTC).isoformat().replace("+00:00", "Z")
    log.write_text(f"\x1b[2m[{iso}]\x1b[0m backup \x1b[32mOK\x1b[0m\r\n" + "noise\n" * 200_000)
    assert read() == "ok"
    (tmp_path / "x.log.1.gz").write_bytes(gzip.compress(log.read_bytes()))
    log.write_text("")
    assert read() == "ok"
    log.write_text("backup OK, at no time\n")
    assert read() == "unknown"


def test_a_time_in_the_future_is_no_sign_of_life(tmp_path):
    (log := tmp_path / "x.log").write_text(f"{stamp(-86400)} backup OK\n")
    os.utime(log, (time.time() + 86400,) * 2)
    fields = {"path": "x.log", "stale_after": "1h"}
    assert state(tmp_path, "file-age", **fields) == "unknown"
    assert state(tmp_path, "log-match-age", pattern="backup OK", **fields) == "unknown"
    log.write_text(f"{stamp(-60)} backup OK\n")
    assert state(tmp_path, "log-match-age", pattern="backup OK", **fields) == "ok"


def test_a_pipe_is_unknown_and_not_waited_on(tmp_path):
    os.mkfifo(tmp_path / "p.json")
    assert {
        state(tmp_path, "file-match", path="p.json", pattern="x"),
        state(tmp_path, "log-match-age", path="p.json", pattern="x", stale_after="1h"),
        state(tmp_path, "newest-match", glob="*.json", pattern="x", stale_after="1h"),
        state(tmp_path, "json-value", path="p.json", field="x"),
        state(tmp_path, "dir-predicate", path=".", field="x"),
    } == {"unknown"}


def test_a_job_that_is_loaded_and_not_yet_due_is_no_outage(tmp_path):
    signal = {"type": "file-age", "path": "not-yet", "stale_after": "1h"}
    scenes = (signals.Scene(str(tmp_path), time.time() - ago) for ago in (60, 7200))
    assert [signals.read(signal, scene).state for scene in scenes] == ["ok", "down"]


def test_a_growing_log_always_gives_its_last_match_and_is_not_read_twice(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "BLOCK", 64)
    chance, log, expected = random.Random(7), tmp_path / "x.log", None
    for n in range(150):
        with log.open("a") as file:
            if chance.random() < 0.2:
                file.write(f"{(written := stamp(9999 - n))} {'x' * chance.randrange(300)} HIT\n")
                expected = datetime.fromisoformat(written).timestamp()
            file.write("y" * chance.randrange(300) + "\n")
        assert logs.last_match_at(str(log), "HIT") == expected
    log.write_text("z\n" * 500_000)
    assert logs.last_match_at(str(log), "HIT") is None
    read, pread = [], os.pread
    monkeypatch.setattr(os, "pread", lambda *given: read.append(given[1]) or pread(*given))
    assert logs.last_match_at(str(log), "HIT") is None
    assert sum(read) < 10_000


def test_exit_codes_and_the_persons_own_systems(bare_box):
    mac.set_memory(bare_box)
    listed = '{ "LastExitStatus" = %s; }'
    mac.program(
        bare_box.bin, "launchctl", f"case $2 in no) exit 113;; *) printf '{listed}' $2;; esac"
    )
    path = bare_box.config / "systems.toml"
    for signals_, code in (("", 2), ("256", 0), ("19968", 1), ("no", 1)):
        written = signals_ and f'{{ type = "launchd", label = "{signals_}" }}, {{ type = "self" }}'
        path.write_text(f'[[system]]\nid = "mine"\nsignals = [{written}]\n')
        found = bare_box.json("fleet", "systems", code=code)["systems"]
        assert [row["state"] for row in found[:2]] == [["ok", "down", "unknown"][code], "off"]
    assert len(bare_box.json("fleet", "systems", "--catalog", path, code=1)["systems"]) == 1
    bare_box.fails(64, "fleet", "systems", "nothing")
    path.write_text("[[system]")
    bare_box.fails(2, "fleet", "systems")


def test_every_job_has_an_entry_with_a_window_of_several_intervals():
    entries = {system.job: system for system in catalog.read(str(ROOT / "canon/systems.toml"))}
    for job in jobs.every_job():
        windows = [
            each["stale_after"] for each in entries[job.name].signals if "stale_after" in each
        ]
        assert 3 <= min(map(words.parse_duration, windows)) / job.every <= 6


def test_every_jobs_real_output_turns_its_row_ok_and_stopping_one_is_one_alert(
    bare_box, webhook, github
):
    box, names = bare_box, [job.name for job in jobs.every_job() if job.name != "hosts"]
    box.commit(box.home / "canon", **{"launch.toml": '[[item]]\nid = "A"\nstatus = "open"'})
    for key, value in (
        ("schedule.manager", "built-in"),
        ("keep_alive.enabled", "true"),
        ("ccswitch.auto_move", "true"),
        ("doctrine.checkouts", "~/canon"),
        ("boards.known", "~/canon/launch.toml"),
        ("decide.enabled", "true"),
        ("decide.models", '["cmd:true", "cmd:false"]'),
        ("github.repos", "acme/app"),
        ("github.gates", '[{"repo": "acme/app", "workflow": "ci.yml", "line": "decided"}]'),
    ):
        box.set(key, value)
    github.app.job(github.app.main("success"), "Gate", "success", log="decided")
    session = Dummy(box, messagingSocketPath="unused")
    box.ok("fleet", "github", "review-sub", "add", github.app.pull().name, env=session.env)
    block = box.json("fleet", "blocked", "raise", "Why?", "--recommend", "So", env=session.env)
    box.ok("fleet", "blocked", "withdraw", block["id"], env=session.env)
    box.git(box.home, "init", "--bare", "state.git")
    box.ok("fleet", "sync", "--remote", box.home / "state.git")
    box.ok("fleet", "queue", "add", "q", "later", "--cmd", "true", "--daily", "03:00")
    box.ok("fleet", "up")
    until(lambda: all((box.config / f"jobs/scheduler/runs/{name}.json").exists() for name in names))

    def rows():
        found = json.loads(box.run("fleet", "systems", "--json").stdout)["systems"]
        return {row["id"]: row for row in found}

    assert all(rows()[name]["reason"].startswith("logged") for name in names)
    box.ok("fleet", "systems")
    assert webhook.messages == []

    box.ok("fleet", "job", "pulse", "--pause")
    log = box.config / "jobs/pulse/pulse.log"
    log.write_text(f"{stamp(700)} PULSE 0 sessions\n")
    box.ok("fleet", "job", "pulse")
    assert [name for name, row in rows().items() if row["state"] not in ("ok", "off")] == ["pulse"]
    for _ in range(2):
        box.ok("fleet", "job", "systems")
    assert webhook.messages == ["The system pulse is stale; see fleet systems pulse"]
    box.ok("fleet", "job", "pulse", "--unpause")
    for name in ("pulse", "systems"):
        box.ok("fleet", "job", name)
    assert webhook.messages[1].startswith("Cleared")

    if time.time() - process.booted_at() > 1300:  # a job is given its window after a boot
        for record in ("scheduler/loaded.json", "scheduler/runs/systems.json"):
            with box.editing(record) as planted:
                planted["at"] -= 1300
        box.ok("watcher-doctor")
        assert "evaluates the systems has stopped" in webhook.messages[2]
