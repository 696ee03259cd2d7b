import json

import psutil

from fleettools.core import process
from tests.support.box import until

# It answers nothing, and ignores both the end of its input and the hang-up.
SERVER = {"command": "sh", "args": ["-c", "trap '' HUP; exec sleep 601"]}


def sleeper(box, seconds):
    def is_it(each):
        info = each.info
        return info["cmdline"] == ["sleep", seconds] and info["environ"]["HOME"] == str(box.home)

    return until(lambda: next(filter(is_it, psutil.process_iter(["cmdline", "environ"])), None)).pid


def orphans(box):
    return {row["pid"]: row for row in box.json("session-cap", "orphans")["orphans"]}


def test_survivors_are_named_with_their_memory_and_end_only_when_a_person_asks(box):
    mcp = json.dumps({"mcpServers": {"x": SERVER}})
    session, other = box.start("one", "--", "--mcp-config", mcp), box.start("other")
    box.inside(session, "(nohup sleep 602 >/dev/null 2>&1 &); tmux -L own new -d sleep 603")
    box.inside(other, "(nohup sleep 604 >/dev/null 2>&1 &)")
    box.spawn("sleep", "605")
    box.spawn("sleep", "606", env={"CLAUDE_CODE_SESSION_ID": "x", "FLEET_HOME": "/another"})
    server, detached, *innocent = (sleeper(box, f"60{n}") for n in range(1, 7))
    assert orphans(box) == {}

    session.kill()
    box.ok("session-resume", "one")
    found = until(lambda: (rows := orphans(box)).keys() == {server, detached} and rows)
    assert (found[server]["sid"], found[server]["program"]) == (session.sid, "sleep")
    assert found[server]["memory_bytes"] > 0

    assert box.inside(other, "session-cap orphans --end")[0] == 1
    box.fails(1, "session-cap", "orphans", "--end", server, innocent[0])
    box.ok("session-cap", "orphans", "--end", "-n")
    box.ok("session-cap", "orphans", "--end", detached)
    assert orphans(box).keys() == {server}
    box.ok("session-cap", "orphans", "--end")
    assert not process.find(server)
    assert all(map(process.find, innocent))


def test_a_session_that_cannot_be_seen_is_not_taken_for_dead(box):
    box.start("one", "--goal", "hello").roster_file.write_text("{")
    box.fails(2, "session-cap", "orphans", "--end")
