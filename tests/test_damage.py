"""Each file that a command or hook reads is damaged in turn, and the disk is filled."""

import glob
import os
import re
from collections import Counter
from typing import NamedTuple

import msgspec
import pytest

from fleettools.cli import TOOLS
from fleettools.core import files, process
from tests.support import forked, tour
from tests.support.box import THOROUGH, stopped, until
from tests.support.dummies import Dummy

DERIVED = r"\.log$|usage\.cache|systems/logs/|statusline/|size\.json|github/cache|boards/progress"
"""These are written afresh each time, or only save work."""
TEXT = r"\.(log|toml|jsonl)$|settings\.json|/root$|\.fleet-kind|\.claude\.json"
"""Half of one of these, or none, can be a whole file that says something else."""


class Files(dict):
    """The state of a sandbox: each file's bytes, or for a link, where it leads."""

    def __init__(self, box):
        self.box = box
        patterns = ("*.toml", "settings.json", "sessions/*", "ccswitch/accounts/*/.[cf]*")
        found = [path for pattern in patterns for path in glob.glob(f"{box.config}/{pattern}")]
        found += [f"{top}/{x}" for top, _, names in os.walk(box.config / "jobs") for x in names]
        for path in found:
            self[path] = os.readlink(path) if os.path.islink(path) else files.read(path)

    def put_back(self, changes=()):
        wanted, now = self | dict(changes), Files(self.box)
        for path in now.keys() | wanted.keys():
            if now.get(path) != (content := wanted.get(path)):
                files.remove(path)
                if isinstance(content, str):
                    files.link(path, content)
                elif content is not None:
                    files.replace(path, content, durable=False)

    def logged_since(self, earlier):
        logs = (
            (path, x)
            for path, x in self.items()
            if path.endswith(".log") and x != earlier.get(path)
        )
        return "".join(str(text)[len(str(earlier.get(path, b""))) - 1 :] for path, text in logs)

    def records(self):
        """Their names, but for what is random in them."""
        wanted = (path for path in self if not re.search(rf"{DERIVED}|lock|damaged", path))
        return sorted(re.sub(r"[0-9a-f]{8,}", "", path) for path in wanted)


class Healthy(NamedTuple):
    """What a step does when all is well."""

    name: str
    step: tour.Step
    before: Files
    done: forked.Done
    after: Files


@pytest.fixture
def healthy(bare_box):
    box = bare_box
    box.ok("fleet", "up", "--statusline")
    fleet = tour.Tour(box, tour.add_accounts(box))
    steps = fleet.steps() | {"the watcher": tour.Step([forked.WATCHER])}
    # The watcher and the poller would write between our looks, so this process poses as them.
    until(lambda: "POLL" in box.log("review-sub"))
    for daemon in ("nudge", "review-sub"):
        with box.editing(f"{daemon}/process.json") as record:
            process.Identity(**record["process"]).signal(9)
            record["process"] = msgspec.structs.asdict(process.me().identity)

    def one_round():
        for name, step in steps.items():
            step.prepare()
            before = Files(box)
            done = run(box, step)
            assert done.code == {9: 1}.get(step.code, step.code), done.said
            yield Healthy(name, step, before, done, after := Files(box))
            after.put_back()

    watcher, poller = (f"{box.config}/jobs/{x}/process.lock" for x in ("nudge", "review-sub"))
    with files.locked(watcher), files.locked(poller):
        list(one_round())  # so that every file exists
        yield one_round()


def run(box, step, **options):
    (box.config / "jobs/nudge/heartbeat").touch()
    return forked.run(box, step, **options)


def gist(done):
    return done.code, re.sub(r"[0-9a-f]*\d[\w.]*", "", done.said).split()


def faults(box, well, path, damage):
    well.before.put_back({path: damage})
    done, now = run(box, well.step), Files(box)
    said = done.said + now.logged_since(well.before | {path: damage})
    if re.search(r"Traceback|crashed|Error\(", said):
        yield f"it crashed: {said[-300:]}"
    if lost := (well.before.keys() & well.after.keys()) - now.keys() - {path}:
        yield f"it lost {lost}"
    if re.search(DERIVED, path):
        if done.code != well.done.code and path not in said:
            yield f"it did not recover: {done.said[-300:]}"
        return
    same = gist(done) == gist(well.done) and now.records() == well.after.records()
    if os.path.relpath(path, box.home) not in said and not same:
        yield f"it gave another answer, and did not name the file: {done.said[-300:]}"
    kept = (x == damage or (type(x) is type(damage) is bytes and damage in x) for x in now.values())
    if path in well.after and not any(kept):
        yield "it overwrote the file"


def damages(path, content):
    if not re.search(TEXT, path):
        yield from (content[: len(content) // 2], b"")
    yield b'["another", {"shape": 1}]\n'
    yield os.path.basename(path)  # a link to itself, which not even root can read
    if (newer := re.sub(rb'("format": ?)1', rb"\g<1>99", content)) != content:
        yield newer


@pytest.mark.timeout(900)
def test_a_damaged_file_is_named_or_recovered_and_nothing_else_is_lost(bare_box, healthy):
    """A file's first reader meets every damage, its next four one each, and then one in four does.

    With FLEET_FUZZ set, every reader meets them all.
    """
    found, readers = [], Counter()
    for well in healthy:
        for path in sorted(well.before.keys() & well.done.read):
            every = list(damages(path, well.before[path]))
            nth, readers[path] = readers[path], readers[path] + 1
            some = [every[(nth + nth // 4) % len(every)]] * (nth <= 4 or nth % 4 == 0)
            for damage in every if THOROUGH or not nth else some:
                given = (bare_box, well, path, damage)
                found += [f"{path}, {well.name}: {x} [{damage[:20]}]" for x in faults(*given)]
    assert len(readers) > 40
    assert not found, "\n".join(found)


def test_on_a_full_disk_nothing_is_spoilt_and_no_failure_passes_for_success(bare_box, healthy):
    found = []
    for well in healthy:
        well.before.put_back()
        done, now = run(bare_box, well.step, disk_is_full=True), Files(bare_box)
        spoilt = [p for p, x in well.before.items() if now.get(p) not in (x, well.after.get(p))]
        unwritten = [
            path
            for path, content in well.after.items()
            if now.get(path) == well.before.get(path) != content and not re.search(DERIVED, path)
        ]
        if spoilt or re.search(r"Traceback|crashed|Error\(", done.said):
            found.append(f"{well.name} crashed, or spoilt {spoilt}: {done.said}")
        elif well.step.words[0] not in TOOLS:  # a hook has nowhere to say so
            assert well.step.says in done.said or re.search("context|RELEASED", done.said)
        elif "cannot write" not in done.said and (gist(done) != gist(well.done) or unwritten):
            found.append(
                f"{well.name} did not say that it failed to write {unwritten}: {done.said}"
            )
    assert not found, "\n".join(found)


def test_a_watcher_mends_its_own_record_and_a_dead_ones_is_no_obstacle(box):
    session = Dummy(box, status="busy")
    box.ok("msg", "--queue", session.sid, "hello")
    first, record = box.watcher, box.config / "jobs/nudge/process.json"
    with stopped(first.pid):
        record.write_text("[")
        assert str(record) in box.fails(2, "watcher-doctor")
    until(lambda: record.read_text() != "[")
    assert box.watcher == first
    first.signal(9)
    until(lambda: not first.alive())
    record.write_text("[")
    assert "restarted" in box.ok("watcher-doctor")
    assert box.watcher
