import json

from fleettools.core import programs
from tests.support.box import until

THEIRS = {
    "type": "command",
    "command": """grep -q '"model"' && echo "it's mine" # a comment""",
    "padding": 2,
}


def test_it_wraps_theirs_records_its_input_and_down_puts_theirs_back(bare_box):
    bare_box.settings(statusLine=THEIRS)
    original = (settings := bare_box.config / "settings.json").read_bytes()
    bare_box.ok("fleet", "up")
    assert json.loads(settings.read_text())["statusLine"] == THEIRS
    assert "our status line" in bare_box.ok("fleet", "up", "--statusline")
    for again in ((), ("--statusline",)):
        assert "nothing to change" in bare_box.ok("fleet", "up", *again)

    session = bare_box.start("one", "--goal", "hello")
    until(lambda: "context 1k 0% it's mine" in session.screen())
    until(lambda: "status line recorded" in bare_box.ok("fleet", "contact-check", "one"))

    wrapped = json.loads(settings.read_text())["statusLine"]["command"]
    deleted = wrapped.replace(programs.ours("fleet-hook"), "/deleted/fleet-hook")
    assert bare_box.ok("sh", "-c", deleted, stdin='{"model": 1}') == "it's mine"
    bare_box.ok("fleet", "down")
    assert settings.read_bytes() == original


def test_down_removes_ours_and_keeps_one_that_they_set_since(bare_box):
    settings = bare_box.config / "settings.json"
    bare_box.ok("fleet", "up", "--statusline")
    bare_box.settings(theme="dark")
    bare_box.ok("fleet", "down")
    assert "statusLine" not in json.loads(settings.read_text())
    bare_box.ok("fleet", "up", "--statusline")
    bare_box.settings(statusLine=THEIRS)
    bare_box.ok("fleet", "down")
    assert json.loads(settings.read_text())["statusLine"] == THEIRS
