import json
import signal
from pathlib import Path

import pytest

from fleettools.rehearsal.stand_in import Reply, shell
from tests.support.box import until


class Gated:
    """An idle session with a gate on three files, which its wake is about to tell it of."""

    def __init__(self, box, *steps, names="abc"):
        self.box, self.queue = box, box.project / "queue"
        (self.queue / "finished").mkdir(parents=True)
        (self.queue / ".keep").touch()
        self.session = box.start("one")
        box.ok("fleet", "task", "done", "one")
        armed = box.json("drive-gate", "arm", "--queue", self.queue, "--sid", "one")
        self.marker, self.names = Path(armed["marker"]), names
        box.api.script("You have stopped", *steps)

    def begin(self):
        staged = self.queue.with_name("staged")
        self.queue.rename(staged)
        for name in self.names:
            (staged / name).touch()
        staged.rename(self.queue)

    def released(self, why):
        """The release is on the screen, and the wake still works after it."""
        until(lambda: why in self.box.log("drive-gate"))
        until(lambda: "RELEASED" in (screen := self.session.screen()) and "STILL OPEN" in screen)
        said = self.box.log("drive-gate").lower()
        assert not any(word in said for word in ("done", "finish", "complete"))
        self.box.api.script("You have stopped")
        self.box.run("drive-gate", "release", "--sid", "one")
        (self.queue / "z-new").touch()
        self.session.hears("z-new")

    @property
    def blocks(self):
        return self.box.log("drive-gate").count("BLOCKED")


def test_a_gated_session_drains_its_queue_and_no_other_is_held(box):
    take = [step for name in "abcdefghi" for step in (shell(f"rm queue/{name}"), Reply("DONE"))]
    gated = Gated(box, *take, names="abcdefghi")
    gated.begin()
    assert "holds 1 file: i" in gated.session.hears("holds 1 file")
    until(lambda: not list(gated.queue.glob("[a-i]")))
    gated.session.reaches("done")
    assert (gated.blocks, "RELEASED" in box.log("drive-gate")) == (8, False)
    (gated.queue / "more").touch()
    assert len(box.start("other", "--goal", "hello").heard()) == 1
    assert box.json("drive-gate", "status")["gates"][0]["files"] == ["more"]


def test_six_blocks_without_progress_release_it_whatever_tools_run_between(box):
    gated = Gated(box, *[shell("true"), Reply("working on it")] * 12)
    gated.begin()
    until(lambda: not gated.marker.exists())
    assert gated.blocks == 6
    gated.released("after 6 blocks")


@pytest.mark.parametrize("minutes", [25, 180])
def test_time_releases_it(box, minutes):
    def later(_):
        thread = gated.marker.name
        with box.editing(f"drive-gate/progress/{thread}") as progress:
            progress["moved_at" if minutes == 25 else "armed_at"] -= minutes * 60
        with box.editing(f"drive-gate/armed/{thread}") as marker:
            marker["armed_at"] = progress["armed_at"]
        return Reply("still at it")

    gated = Gated(box, Reply("starting"), later)
    gated.begin()
    until(lambda: not gated.marker.exists())
    assert gated.blocks == 1
    gated.released(f"{minutes} minutes")


def test_a_dead_watcher_releases_it_and_is_replaced(box):
    def kill(_):
        until(lambda: "DELIVERED" in box.log("nudge"))
        box.watcher.signal(signal.SIGKILL)
        until(lambda: not box.watcher)
        return Reply("ok")

    (gated := Gated(box, kill)).begin()
    gated.released("the watcher is not running")
    assert gated.blocks == 0


@pytest.mark.parametrize(
    ("steps", "why"),
    [
        ([Reply("Which database should I use?")], "a person's answer"),
        ([shell("fleet task park one"), Reply("I need a person.")], "a person's answer"),
        ([shell("sleep 600", background=True), Reply("Waiting.")], "background work"),
    ],
)
def test_what_cannot_be_done_inside_a_turn_releases_this_stop(box, steps, why):
    (gated := Gated(box, *steps)).begin()
    until(lambda: why in box.ok("drive-gate", "status"))
    gated.released(why)
    assert gated.blocks == 0


def test_busy_targets_release_it_and_the_wake_comes_when_one_is_free(box):
    target, finish = box.busy("target")
    (gated := Gated(box, names=[f"{target.sid}.txt"])).begin()
    until(lambda: "every file is for a session that is busy" in box.log("drive-gate"))
    assert (gated.blocks, gated.session.times_heard("You have stopped")) == (0, 1)
    finish.set()
    until(lambda: gated.session.times_heard("You have stopped") == 2)


def test_a_self_compact_gets_past_the_gate_and_the_work_continues(box):
    gated = Gated(box, shell("self-compact --keep 'step 3\nis next'"), Reply("Compacting."))
    box.api.script("has been compacted", shell("rm queue/?"), Reply("DONE"))
    gated.begin()
    assert "step 3 is next" in gated.session.hears("Your context has been compacted")
    gated.session.reaches("done")
    assert "a compact is pending" in box.log("drive-gate")
    text = next(box.config.glob(f"projects/*/{gated.session.sid}.jsonl")).read_text()
    assert [json.loads(x).get("subtype") for x in text.splitlines()].count("compact_boundary") == 1
    assert not list(gated.queue.glob("?"))


def test_a_compact_waits_for_a_draft_and_one_that_fails_is_not_called_done(box):
    session = box.start("one")
    session.type("my draft")
    box.ok("self-compact", "--sid", "one", "--keep", "long words " * 63)
    until(lambda: "has a draft" in box.log("nudge"))
    session.press("C-u")
    session.hears("NOT compacted")
    box.fails(64, "self-compact", "--sid", "one", "--keep", "x" * 701)


def test_removing_the_marker_releases_it(box):
    gated = Gated(box, Reply("one"), lambda _: gated.marker.unlink() or Reply("two"))
    gated.begin()
    gated.session.hears("drive-gate:")
    assert (gated.blocks, gated.marker.exists()) == (1, False)


def test_an_error_lets_the_stop_through_and_says_so(box):
    gated = Gated(box)
    gated.marker.write_text("{")
    gated.begin()
    gated.released("on an error")


def test_with_no_hooks_it_is_refused(bare_box):
    bare_box.start("one")
    assert "fleet up" in bare_box.fails(1, "drive-gate", "arm", "--queue", ".", "--sid", "one")


def test_a_compact_with_nothing_to_keep_completes(box):
    session = box.start("one", "--goal", "hello")
    box.inside(session, "self-compact")
    session.hears("Your context has been compacted")


def test_a_target_that_became_busy_after_the_wake_brings_another_when_it_is_free(box):
    target, finish = box.start("target"), box.hold("do the job")
    give = shell("msg target 'do the job'")
    (gated := Gated(box, give, Reply("Sent."), names=[f"{target.sid}.job"])).begin()
    until(lambda: "every file is for a session that is busy" in box.log("drive-gate"))
    box.api.script("You have stopped")
    box.settled()
    finish.set()
    until(lambda: gated.session.times_heard("You have stopped") == 2)
