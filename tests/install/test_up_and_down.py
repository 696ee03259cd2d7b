import json
import os
import subprocess

import psutil
import pytest

from fleettools.cli import TOOLS
from fleettools.core import files
from tests.support import mac
from tests.support.box import ROOT, until
from tests.support.dummies import Dummy

THEIRS = {"type": "command", "command": "echo my-fleet-hook"}
SETTINGS = {"model": "opüs", "hooks": {"Stop": [{"hooks": [THEIRS]}], "PreCompact": []}}


@pytest.fixture
def settings(bare_box):
    path = bare_box.config / "settings.json"
    path.write_text(json.dumps(SETTINGS, indent=4))
    return path


def snapshot(box):
    files = (path for path in box.home.rglob("*") if not path.is_dir() and path.name != "lock")
    return {path: (path.lstat().st_mtime_ns, path.lstat().st_ino) for path in files}


def test_up_keeps_what_is_there_backs_up_and_changes_nothing_twice(bare_box, settings):
    original, before = settings.read_bytes(), snapshot(bare_box)
    assert "would make" in bare_box.ok("fleet", "up", "-n")
    assert snapshot(bare_box) == before

    assert "add hooks" in bare_box.ok("fleet", "up")
    wired = json.loads(settings.read_text())
    assert (wired["model"], wired["hooks"]["Stop"][0]) == ("opüs", {"hooks": [THEIRS]})
    assert "fleet-hook" in wired["hooks"]["SessionStart"][0]["hooks"][0]["command"]
    (backup,) = bare_box.config.glob("settings.json.before-fleet-*")
    assert backup.read_bytes() == original

    after = snapshot(bare_box)
    assert "nothing to change" in bare_box.ok("fleet", "up")
    assert snapshot(bare_box) == after


def test_down_restores_the_very_bytes_and_ends_no_session(bare_box, settings):
    settings.write_text(json.dumps(SETTINGS, indent=3), encoding="utf-8-sig", newline="\r\n")
    original = settings.read_bytes()
    bare_box.ok("fleet", "up")
    session = bare_box.start("one")
    bare_box.ok("fleet", "down", "-n")
    assert settings.read_bytes() != original
    bare_box.ok("fleet", "down")
    assert settings.read_bytes() == original
    assert not (bare_box.home / ".local/bin").exists()
    assert session.alive()
    assert "nothing to change" in bare_box.ok("fleet", "down")


def test_down_keeps_what_the_person_added_since(bare_box, settings):
    bare_box.ok("fleet", "up")
    edited = json.loads(settings.read_text()) | {"theme": "dark"}
    edited["hooks"]["SessionEnd"][0]["hooks"].append(THEIRS)
    settings.write_text(json.dumps(edited))
    bare_box.ok("fleet", "down")
    hooks = SETTINGS["hooks"] | {"SessionEnd": [{"hooks": [THEIRS]}]}
    assert json.loads(settings.read_text()) == SETTINGS | {"theme": "dark", "hooks": hooks}


def test_a_settings_file_that_up_made_is_removed_again(bare_box, settings):
    settings.unlink()
    bare_box.ok("fleet", "up")
    assert settings.exists()
    bare_box.ok("fleet", "down")
    assert not settings.exists()


def test_a_linked_settings_file_stays_a_link_with_its_mode(bare_box, settings):
    real = settings.rename(bare_box.home / "dotfiles.json")
    real.chmod(0o644)
    settings.symlink_to(real)
    bare_box.ok("fleet", "up")
    assert settings.is_symlink()
    assert ("fleet-hook 2>" in real.read_text(), real.stat().st_mode & 0o777) == (True, 0o644)


def test_hooks_from_another_installation_are_replaced_and_not_doubled(box):
    settings = box.config / "settings.json"
    wired = settings.read_text()
    settings.write_text(wired.replace("/fleet-hook", "/old/fleet-hook"))
    box.ok("fleet", "up")
    assert settings.read_text() == wired


@pytest.mark.parametrize(
    "content", ['{"a": 1,}', "[]", '{"hooks": []}', '{"hooks": {"Stop": [1]}}']
)
def test_settings_that_cannot_be_understood_are_left_alone(bare_box, settings, content):
    settings.write_text(content)
    for command in ("up", "down"):
        assert "settings.json" in bare_box.fails(2, "fleet", command)
    assert settings.read_text() == content


def test_links_replace_nothing_and_down_removes_only_ours(bare_box):
    (folder := bare_box.home / ".local/bin").mkdir(parents=True)
    (folder / "msg").write_text("the person's own")
    (folder / "find-pane").symlink_to("dangling")
    notes = "\n".join(bare_box.json("fleet", "up")["notes"])
    assert "bin/msg is something else" in notes
    assert "not on PATH" in notes
    assert set(os.listdir(folder)) == TOOLS.keys()
    assert (folder / "session-id").readlink() == ROOT / "bin/session-id"
    on_path = {"PATH": f"{bare_box.env['PATH']}:{folder}"}
    assert "not on PATH" not in bare_box.fails(0, "fleet", "up", env=on_path)

    (folder / "fleet").unlink()
    (folder / "fleet").symlink_to("/bin/true")
    bare_box.ok("fleet", "down")
    assert sorted(os.listdir(folder)) == ["find-pane", "fleet", "msg"]


def test_up_shows_the_fleet_and_says_when_it_is_over_the_cap(bare_box):
    bare_box.cap(1)
    sessions = [Dummy(bare_box), Dummy(bare_box)]
    said = bare_box.fails(0, "fleet", "up")
    assert all(session.sid in said for session in sessions)
    assert "fleet config session_cap.max_sessions 3" in said


def test_up_refuses_a_claude_code_that_would_reject_the_hooks(bare_box, settings):
    (bare_box.bin / "claude").unlink()
    mac.program(bare_box.bin, "claude", "echo '2.1.77 (Claude Code)'")
    assert "2.1.150 or later" in bare_box.fails(1, "fleet", "up")
    assert json.loads(settings.read_text()) == SETTINGS


def test_a_missing_folder_of_skills_stops_no_other_repair(bare_box, settings):
    bare_box.set("doctrine.canon", "~/unmounted")
    assert "unmounted" in bare_box.fails(2, "loop-doctor")
    assert "fleet-hook" in settings.read_text()


def test_down_waits_for_a_job_stops_all_that_runs_unasked_and_lists_the_rest(box):
    busy = Dummy(box, status="busy")
    box.ok("msg", "--queue", busy.sid, "hello")
    watcher, typed = box.watcher, box.spawn("fleet", "wait", busy.sid)
    with files.locked(str(box.config / "jobs/session-cap/expire.lock")):
        job = box.spawn("fleet", "job", "expire")
        until(lambda: psutil.Process(job.pid).children())
        down = box.spawn("fleet", "down")
        until(lambda: "fleet-hook" not in (box.config / "settings.json").read_text())
        with pytest.raises(subprocess.TimeoutExpired):
            down.wait(1)
    said = down.communicate()[0]
    assert (down.returncode, job.poll(), watcher.alive(), typed.poll()) == (0, 0, False, None)
    for left in ("1 session,", f"fleet wait (pid {typed.pid})", "1 message and 0 wakes"):
        assert left in said
