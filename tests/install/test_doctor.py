import json
import re
import shlex

import click
import pytest

from fleettools.cli import TOOLS
from fleettools.core import command
from tests.support.box import ROOT, until

SKILLS = sorted((ROOT / "canon/skills").glob("*/SKILL.md"))


@pytest.mark.parametrize("skill", SKILLS, ids=lambda path: path.parent.name)
def test_every_command_that_a_skill_names_parses(skill, tmp_path):
    (tmp_path / "file").touch()
    places = {"PATH": str(tmp_path / "file"), "DIR": str(tmp_path), "PR": "1"}
    lines = [shlex.split(line) for line in re.findall(r"`([^`]+)`", skill.read_text())]
    assert lines
    for tool, *words in (line for line in lines if not re.match("git$|gh$|--", line[0])):
        entry, words = command.load(TOOLS[tool]), [places.get(word, word) for word in words]
        while isinstance(entry, click.Group):
            entry = entry.get_command(None, words.pop(0))
        entry.make_context(tool, words).close()


def test_claude_code_offers_the_skills_and_a_persons_canon_adds_and_replaces(box):
    for name in ("fleet-worker", "house-style"):
        (folder := box.home / "canon/skills" / name).mkdir(parents=True)
        (folder / "SKILL.md").write_text(f"---\nname: {name}\ndescription: Mine, {name}.\n---\nx")
    box.set("doctrine.canon", "~/canon")
    assert "link the skills fleet-worker, house-style" in box.fails(1, "loop-doctor", "--check")
    box.ok("loop-doctor")
    told = box.start("one", "--goal", "hello").heard()[0]
    assert all(words in told for words in ("Mine, fleet-worker", "house-style", "fleet-operator"))
    box.ok("fleet", "down")
    assert list((box.config / "skills").iterdir()) == []


def test_it_finds_and_repairs_each_part(box):
    assert box.ok("loop-doctor", "--check") == "OK everything is wired"
    box.start("one")
    box.ok("nudge", "--sid", "one", "--in", "1h", "later")
    (box.config / "skills/fleet-reviewer").unlink()
    hooks = json.loads((box.config / "settings.json").read_text())["hooks"]
    hooks["PreToolUse"][0]["matcher"] = "Nothing"
    box.settings(hooks=hooks)
    box.set("schedule.manager", "built-in")
    box.watcher.signal(9)
    until(lambda: not box.watcher)
    found = [each.split()[0] for each in box.json("loop-doctor", "--check", code=1)["changes"]]
    assert found == ["add", "schedule", "start", "link"]
    box.ok("loop-doctor")
    box.ok("loop-doctor", "--check")
    assert "claude is not on PATH" in box.fails(
        1, "loop-doctor", "--check", env=box.without("claude")
    )
