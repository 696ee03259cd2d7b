import json

import pytest

from tests.support.box import until


class Accounts(dict):
    """The sandbox's subscriptions, by name, as they are added to ccswitch."""

    def __init__(self, box):
        self.box = box
        box.set("ccswitch.probe_every", "0s")

    def mint(self, name, **used):
        self[name] = self.box.subscription(name, **used)
        self.box.ok("ccswitch", "mint", name, "--stdin", stdin=self[name].token)
        self.box.run("ccswitch", "preflight", name)
        return self[name]

    def login(self, name, **used):
        """Through Claude Code's own sign-in, in a terminal. Returns what that showed."""
        self[name] = self.box.subscription(name, **used)
        line = "claude auth login" if name == "default" else f"ccswitch login {name}"
        pane = self.box.terminal(f'{line}; echo "exit=$?"; cat')
        self.answer(pane, "Paste code", f"{name}#x")
        assert "exit=0" in until(lambda: "exit=" in (shown := self.box.screen(pane)) and shown)
        return self.box.screen(pane)

    def answer(self, pane, question, text):
        until(lambda: question in self.box.screen(pane))
        self.box.ok("tmux", "send-keys", "-t", pane, "-l", text)
        until(lambda: question != "Paste code" or text[-1] in self.box.screen(pane).rstrip()[-1:])
        self.box.ok("tmux", "send-keys", "-t", pane, "Enter")

    def of(self, session):
        """Whose token the session's next request carries."""
        self.box.ok("msg", session.sid, "which account?", "--wait")
        self.box.ok("fleet", "wait", session.sid)
        return self.box.api.requests(session.sid)[-1].account

    def credentials(self):
        found = [self.box.config / ".credentials.json"]
        found += self.box.config.glob("ccswitch/accounts/*/.credentials.json")
        return {path: json.loads(path.read_text()) for path in found if path.exists()}

    def listed(self):
        return {row["name"]: row for row in self.box.json("ccswitch", "list")["accounts"]}


@pytest.fixture
def accounts(box):
    """Afterwards, no token is in any tool's output or under `jobs/`."""
    said, run = [], box.run

    def recording(*command, **options):
        done = run(*command, **options)
        said.extend([done.stdout, done.stderr] if command[0] != "tmux" else [])
        return done

    box.run = recording
    yield Accounts(box)
    assert "sk-ant-oat" not in "".join(said)
    found = run("grep", "-rlE", "sk-ant-oat|fake-refresh", box.config / "jobs")
    assert not found.stdout
