import json
import os
import plistlib
import shutil
import subprocess
import threading
import time
from pathlib import Path

import pytest

from fleettools.core import process, programs
from fleettools.core.verdict import CouldNotLook
from fleettools.install import schedule
from fleettools.records.schedule import Loaded, loaded
from fleettools.schedules import built_in, jobs, launchd, systemd
from fleettools.schedules.jobs import Job
from tests.support import mac
from tests.support.box import ROOT, until

# From launchd.plist(5).
LAUNCHD_KEYS = {
    "Label": str,
    "ProgramArguments": list,
    "EnvironmentVariables": dict,
    "StartInterval": int,
    "RunAtLoad": bool,
    "AbandonProcessGroup": bool,
    "ProcessType": str,
}
ODD = {"PATH": '/a b/100%/$x/"é\\:/usr/bin'}


def scheduler(box):
    path = box.config / "jobs/scheduler/process.json"
    return process.find(json.loads(path.read_text())["process"]["pid"])


def test_each_job_is_there_once_with_its_interval():
    assert {job.name: job.every for job in jobs.every_job()}.items() >= {
        **dict.fromkeys(("host-headroom", "pulse", "fleet-stability"), 120),
        **dict.fromkeys(("expire", "reap"), 1800),
    }.items()


def test_plists_use_only_launchds_documented_keys():
    rendered = launchd.render(jobs.every_job(), ODD)
    shipped = {str(path): path.read_bytes() for path in (ROOT / "plists").iterdir()}
    for path, content in (rendered | shipped).items():
        plist = plistlib.loads(content)
        assert all(type(value) is LAUNCHD_KEYS[key] for key, value in plist.items())
        assert Path(path).stem == plist["Label"]
        if path in rendered:
            assert os.access(plist["ProgramArguments"][0], os.X_OK)
            assert (plist["AbandonProcessGroup"], plist["EnvironmentVariables"]) == (True, ODD)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
@pytest.mark.parametrize("folder", ["a $b%", "Zoë's"])
def test_systemd_verifies_the_units(tmp_path, monkeypatch, folder):
    (tmp_path / folder).mkdir()
    mac.program(tmp_path / folder, "fleet", "")
    monkeypatch.setattr(programs, "ours", lambda name: str(tmp_path / folder / name))
    units = systemd.render(jobs.every_job(), ODD)
    for path, content in units.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(content)
    env = os.environ | {"XDG_RUNTIME_DIR": str(tmp_path), "SYSTEMD_LOG_LEVEL": "warning"}
    verify = ["systemd-analyze", "--user", "--man=no", "verify", *units]
    done = subprocess.run(verify, env=env, capture_output=True, text=True, timeout=60)
    assert (done.returncode, "fleettools" in done.stderr) == (0, False), done.stderr
    assert all(b"KillMode=process" in text for p, text in units.items() if p.endswith("service"))


def test_samples_appear_by_themselves_after_up_and_stop_after_down(bare_box):
    for manager in ("launchctl", "systemctl"):
        mac.program(bare_box.bin, manager, 'touch "$HOME/touched"')
    bare_box.set("schedule.manager", "auto")
    assert "built-in scheduler" in bare_box.ok("fleet", "up")
    lines = {
        "host": "HOST ",
        "pulse": "PULSE 0",
        "fleet-stability": "STABILITY OK 0 findings",
        "session-cap": "EXPIRE OK",
    }
    until(lambda: all(line in bare_box.log(tool) for tool, line in lines.items()))
    until(lambda: "REAP OK" in bare_box.log("session-cap"))
    first = scheduler(bare_box)
    other_shell = {"PATH": f"{bare_box.env['PATH']}:/elsewhere"}
    assert "nothing to change" in bare_box.ok("fleet", "up", env=other_shell)

    first.identity.signal(9)
    until(lambda: not first.identity.alive())
    bare_box.start("the-first-after-a-reboot")
    second = until(lambda: scheduler(bare_box))
    bare_box.ok("fleet", "down")
    assert not second.identity.alive()
    assert not (bare_box.home / "touched").exists()
    assert "nothing to change" in bare_box.ok("fleet", "down")


def test_status_says_when_the_jobs_have_stopped(bare_box):
    if time.time() - process.booted_at() < 700:
        pytest.skip("jobs are given ten minutes after a boot")
    bare_box.set("schedule.manager", "built-in")
    bare_box.ok("fleet", "up")
    until(lambda: bare_box.log("host"))
    assert "stopped" not in bare_box.ok("fleet", "status")
    for record in ("host/snapshot.json", "scheduler/loaded.json"):
        with bare_box.editing(record) as planted:
            planted["at"] -= 3600
    assert bare_box.ok("fleet", "status").startswith("Scheduled jobs have stopped")


def test_a_job_repeats_and_a_failure_does_not_end_that(tmp_path):
    job, stop = Job("x", ["sh", "-c", f"echo >> {tmp_path}/runs; exit 2"], 0.2), threading.Event()
    (thread := threading.Thread(target=built_in.repeat, args=(job, stop))).start()
    until(lambda: (tmp_path / "runs").exists() and len((tmp_path / "runs").read_text()) >= 3)
    stop.set()
    thread.join()


def test_a_job_has_a_time_limit_never_overlaps_and_may_refuse(tmp_path):
    jobs.run(Job("x", ["false"], 60))
    with pytest.raises(CouldNotLook, match="did not answer"):
        jobs.run(Job("x", ["sleep", "60"], 0.1))
    os.mkfifo(fifo := tmp_path / "fifo")
    (first := threading.Thread(target=jobs.run, args=[Job("x", ["cat", str(fifo)], 60)])).start()
    with open(fifo, "w"), pytest.raises(CouldNotLook, match="another process"):
        jobs.run(Job("x", ["true"], 60))
    first.join()


def test_a_tmux_server_outlives_the_job_that_started_it(bare_box):
    with pytest.raises(CouldNotLook, match="did not answer"):
        jobs.run(Job("x", ["sh", "-c", "tmux new -d cat; exec sleep 60"], 4), bare_box.env)
    assert bare_box.tmux_pid


LAUNCHCTL = """
label=${2##*/}
case $1 in
print) [ "$2" = "gui/$(id -u)" ] || [ -e "$HOME/loaded/$label" ] ;;
bootstrap) label=${3##*/}; [ ! -e "$HOME/loaded/${label%.plist}" ] || exit 5
    touch "$HOME/loaded/${label%.plist}" ;;
bootout) (sleep 0.2; rm "$HOME/loaded/$label") >/dev/null 2>&1 & ;;
esac
"""


def test_launchd_loads_reloads_and_unloads_though_bootout_is_slow(tmp_path, monkeypatch):
    def apply(changes):
        return [change.apply() for change in changes]

    (tmp_path / "loaded").mkdir()
    mac.program(tmp_path, "launchctl", LAUNCHCTL)
    monkeypatch.setenv("PATH", f"{tmp_path}:/usr/bin:/bin")
    monkeypatch.setenv("FLEET_PLATFORM", "darwin")
    assert programs.find("launchctl") == str(tmp_path / "launchctl")
    assert "built-in" in schedule.load()[0].what
    monkeypatch.setattr(schedule, "own_home", lambda: True)
    apply(schedule.load())
    assert loaded().manager == "launchd"
    assert len(os.listdir(tmp_path / "loaded")) == len(jobs.turned_on())
    assert schedule.load() == []
    monkeypatch.setenv("TMUX_TMPDIR", "/changed")
    assert apply(schedule.load())
    apply(schedule.unload())
    assert os.listdir(tmp_path / "loaded") == os.listdir(tmp_path / "Library/LaunchAgents") == []


def test_jobs_get_a_proxy_unless_it_has_a_password(bare_box):
    bare_box.set("schedule.manager", "built-in")
    bare_box.ok("fleet", "up", env={"http_proxy": "http://me:secret@127.0.0.1:1"})
    given = json.loads((bare_box.config / "jobs/scheduler/loaded.json").read_text())["env"]
    assert (given["HTTPS_PROXY"], "http_proxy" in given) == (bare_box.api.url, False)


def test_a_systemd_that_cannot_be_reached_has_not_lost_the_jobs(tmp_path, monkeypatch):
    mac.program(tmp_path, "systemctl", "echo Failed to connect to bus >&2; exit 1")
    monkeypatch.setenv("PATH", str(tmp_path))
    (timer := tmp_path / "a.timer").touch()
    with pytest.raises(CouldNotLook, match="bus"):
        systemd.is_loaded(Loaded("systemd", 0, "", {}, [], [str(timer)]))
