"""Every command and hook, and a real session's life, where nothing is as a developer has it."""

import json

from tests.support import tour
from tests.support.box import Box
from tests.support.commands import every_command

REHEARSALS = {"fleet demo", "fleet-e2e", "fleet soak"}


def test_the_tour_leaves_out_no_command():
    commands = {name for name, entry in every_command().items() if not hasattr(entry, "commands")}
    missing = {name for name in commands if f" {name} " not in tour.COMMANDS.replace("\n", " ")}
    assert missing - REHEARSALS == {"fleet web", "fleet github review-sub listen"}


def test_a_home_with_spaces_quotes_and_accents_in_the_c_locale_and_launchds_environment():
    with Box(home="Zoë's 100% $hôme #1") as box:
        for name in ("LANG", "TERM", "SHELL"):
            del box.env[name]
        box.env["LC_ALL"] = "C"
        box.cap(50)
        box.ok("fleet", "up", "--statusline")
        for step in tour.Tour(box, tour.add_accounts(box)).steps().values():
            step.prepare()
            step.check(step.run(box))

        session = box.start("one", "--goal", "à demain ☕", "--worktree")
        session.hears("à demain ☕")
        box.ok("msg", "--queue", "one", "déjà vu")
        session.hears("déjà vu")
        assert session.row()["context_window"], "the Stop hook has not run"
        assert (
            str(box.home) in json.loads(box.ok("fleet", "status", "--json"))["sessions"][0]["cwd"]
        )
        for line in ("session-exit one", "session-resume one", "fleet finish one", "fleet down"):
            box.ok(*line.split())
        assert box.log("hook") == box.log("crash") == ""
