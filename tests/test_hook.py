import json
import shutil
import sys

from fleettools.core import programs
from tests.support.dummies import Dummy

HOOK = programs.ours("fleet-hook")


def stop(box, session, env=None, **fields):
    payload = {"hook_event_name": "Stop", "session_id": session.sid, "cwd": str(box.project)}
    env = {"CLAUDE_PID": str(session.pid)} | (env or {})
    return box.run(HOOK, stdin=json.dumps(payload | fields), env=env)


def imported(done):
    return {row.rpartition("|")[2].strip().split(".")[0] for row in done.stderr.splitlines()[1:]}


def test_with_nothing_to_do_it_imports_the_standard_library_alone(box):
    session, tracing = Dummy(box), {"PYTHONPROFILEIMPORTTIME": "1"}
    assert "msgspec" in imported(stop(box, session, tracing))
    at_start = imported(box.run(sys.executable, "-c", "", env=tracing))
    idle = imported(stop(box, session, tracing)) - at_start
    assert idle - sys.stdlib_module_names == {"fleettools"}
    assert not idle & {"typing", "pathlib", "subprocess"}


def test_a_changed_stop_is_recorded(box):
    session = Dummy(box)
    stop(box, session)
    stop(box, session, session_crons=[{"schedule": "7 3 * * *"}])
    assert box.json("session-pulse", session.sid)["wakes"] == ["a cron (7 3 * * *)"]
    stop(box, session)
    assert box.json("session-pulse", session.sid)["wakes"] == []


def test_a_broken_hook_lets_the_session_go_on_and_logs_why(box):
    done = box.run(HOOK, stdin="not json", env={"CLAUDE_PID": "1"})
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert "JSONDecodeError" in box.log("hook")


def test_it_never_overwrites_a_record_that_it_cannot_read(box):
    session = Dummy(box)
    stop(box, session)
    record = box.config / f"jobs/sessions/live/{session.pid}.json"
    record.write_text('{"format": 99, "last_stop": null}')
    assert stop(box, session).returncode == 0
    assert "99" in record.read_text()
    assert "newer fleettools" in box.fails(2, "fleet", "status")


def test_a_hook_whose_program_was_deleted_blocks_nothing(box):
    settings = box.config / "settings.json"
    gone = box.root / "deleted clone" / "fleet-hook"
    gone.parent.mkdir()
    settings.write_text(settings.read_text().replace(HOOK, f"'{gone}'"))
    shutil.rmtree(gone.parent)
    session = box.start("one", "--goal", "hello")
    assert box.ok("msg", session.sid, "again", "--wait") == "ok"
    assert len(session.heard()) == 2
    assert "hook" not in session.screen().lower()


def test_a_name_that_claude_code_made_up_does_not_replace_a_given_one(box):
    session = Dummy(box, name="given", nameSource="user")
    stop(box, session)
    session.update(name="project-28", nameSource="derived")
    stop(box, session, permission_mode="plan")
    session.kill()
    assert box.json("fleet", "status", "--ended")["sessions"][0]["name"] == "given"
