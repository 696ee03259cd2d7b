"""A fleet that uses every feature, and a round of every command and hook on it.

A round leaves the fleet as it found it, so it can be repeated. The benchmarks time it; the tests
take it through damaged files and odd environments.
"""

import json
import shlex
import time
import uuid
from typing import NamedTuple

from fleettools.core import programs
from tests.support.dummies import Dummy, asked, in_a_pane, said, turn_end
from tests.support.github import GitHub

# A line starts with the exit code that it expects, if not 0, and with `in` to run in a session.
COMMANDS = """
    session-cap check
    fleet status --json
    fleet status
    fleet status --ended
    fleet top --json
    session-pulse
    session-pulse IDLE
    session-pulse --snapshot
    in session-id
    find-pane IDLE
    fleet ctx IDLE
    fleet last IDLE
    fleet last gone
    fleet wait IDLE
    1 fleet attach --next -n
    fleet contact-check IDLE
    fleet config
    fleet config restore.stagger 3s
    fleet completion zsh
    fleet shell-init bash
    fleet --help
    host-headroom
    fleet-stability
    fleet alert hello
    fleet alert
    fleet freeze
    fleet systems
    fleet thaw
    fleet job host-headroom
    fleet-bake tick
    1 fleet-bake report
    fleet-controls -n
    loop-doctor --check
    loop-doctor --version
    doctrine-pull
    doctrine-pull --status
    fleet-deploy
    session-cap expire -n
    session-cap expire
    session-cap reap
    session-cap orphans
    session-cap pin IDLE
    session-cap unpin IDLE
    fleet restore -n
    start-operator new -n
    start-operator gone -n
    start-architect -n
    spawn-pair new -n
    session-resume gone -n
    1 session-exit IDLE -n
    1 fleet restart IDLE -n
    in slug-owner held
    9 slug-owner held --sid IDLE
    9 in slug-owner gone
    in operator-here held
    in row-fence assign --board board --item B
    in row-fence gate --board board --item B
    in row-fence release --board board --item B
    fleet task park gone
    fleet task abandon gone
    fleet task reopen gone
    fleet task done gone
    fleet task note gone hello
    fleet task register contract --owned-paths owned
    fleet task transition contract --to dispatched
    fleet task heartbeat contract
    fleet task publish contract
    fleet task pending
    fleet task transition contract --to verified
    fleet task ack contract
    fleet task accept held true
    fleet task check held
    fleet task status held
    fleet task list
    fleet task event held
    fleet task salvage held
    fleet task retask gone more -n
    1 fleet task review-check held queue
    fleet supervise
    fleet queue add jobs later --cmd true --daily 03:00
    fleet queue tick
    fleet queue status jobs
    fleet queue reset jobs
    fleet queue remove jobs later
    fleet github merged acme/app#1
    fleet github merge-evidence acme/app#2
    fleet github ci-wait acme/app#2 --every 0
    fleet github red-main
    in fleet github review-sub add acme/app#3
    fleet github review-sub poll
    fleet github review-sub list
    in fleet github review-sub remove acme/app#3
    fleet github gate-watch
    1 fleet board finisher board
    fleet board updater board A --pr 1
    fleet board refresh-tracker
    fleet board cleaner board --mode plan
    fleet board optimizer board
    fleet board slacker board
    fleet board replay-authored board board.toml
    fleet board driver-setup board
    fleet hosts check
    1 fleet hosts renew
    fleet decide --canary
    in fleet blocked raise Why? --recommend So -n
    1 fleet blocked answer BLOCK Another
    fleet blocked applied BLOCK --evidence Seen -n
    fleet blocked needs BLOCK More -n
    fleet blocked withdraw BLOCK -n
    fleet blocked show BLOCK
    fleet blocked list
    fleet blocked outstanding
    fleet blocked sweep
    fleet puller
    fleet puller --digest
    fleet sync
    fleet rebuild
    fleet diff held
    fleet finish gone -n
    in lane-scratch A
    in lane-scratch --check
    in fleet write-guard off
    in fleet write-guard on .
    in fleet write-guard bypass notes --reason why
    in nudge --stop
    in nudge --in 9h later
    in self-compact -n
    in drive-gate release
    in drive-gate arm --queue queue
    drive-gate status
    msg IDLE hello -n
    msg --queue held hello
    nudge --list
    watcher-doctor
    fleet keep-alive -n
    ccswitch list --json
    ccswitch best
    in ccswitch whoami
    ccswitch preflight work
    ccswitch exec -- true
    ccswitch auto
    ccswitch snapshot
    ccswitch usage
    ccswitch usage --by task
    ccswitch usage --by account
    ccswitch pace
    ccswitch doctor
    ccswitch config
    in ccswitch switch-me -n
    ccswitch hold --sid IDLE
    ccswitch hold --sid IDLE --release
    1 ccswitch adopt IDLE -n
    1 ccswitch switch-drill --sid IDLE -n
    1 ccswitch walled-drill --sid IDLE -n
    ccswitch login extra -n
    ccswitch mint extra --stdin
    ccswitch remove extra
    fleet up
    fleet down -n
"""


BOARD = """repo = "acme/app"
item = [{ id = "A", prs = [1], status = "done" }, { id = "B", prs = [2], status = "in-review" }]
"""
SETTINGS = """
[boards]
known = "~/project/board.toml"
announce_to = "json://127.0.0.1:9/unused"
[github]
repos = "acme/app"
poll_every = "1d"
gates = [{ repo = "acme/app", workflow = "ci.yml", line = "decided" }]
[decide]
models = ["cmd:true", "cmd:true too"]
"""


class Step(NamedTuple):
    words: list[str]
    code: int = 0
    env: dict[str, str] | None = None
    stdin: str = ""
    says: str = ""
    prepare: object = lambda: None
    """What must happen before each run."""

    def run(self, box, folder=None):
        """With the tools in `folder`, or else those on the sandbox's PATH."""
        tool, *arguments = self.words
        tool = folder / tool if folder else tool
        return box.run(tool, *arguments, stdin=self.stdin, env=self.env)

    def check(self, done):
        assert done.returncode == self.code, (self.words, done.stdout, done.stderr)
        assert self.says in done.stdout, (self.words, done.stdout, done.stderr)


def add_accounts(box):
    """Before any session starts, so that each is on one of them."""
    for name in ("work", "spare"):
        token = box.subscription(name, five_hour=0.3).token
        box.ok("ccswitch", "mint", name, "--stdin", stdin=token)
        box.ok("ccswitch", "preflight", name)
    box.set("ccswitch.probe_every", "1d")
    return {"CLAUDE_CONFIG_DIR": str(box.config / "ccswitch/accounts/work")}


def event(box, session, name, **fields):
    payload = {"hook_event_name": name, "session_id": session.sid, "cwd": str(box.project)}
    return json.dumps(payload | fields)


class Tour:
    """Call `fleet up --statusline` and `add_accounts` first."""

    def __init__(self, box, account):
        self.box = box
        box.commit(box.project, **{".gitignore": "*", "board.toml": BOARD})
        box.git(box.home, "clone", box.project, "doctrine")
        box.set("doctrine.checkouts", "~/doctrine")
        self._add_github()
        version = box.ok("claude", "--version").split()[0]
        known = {"version": version, "messagingSocketPath": "unused"}
        self.idle, self.held, self.passing = (
            Dummy(box, asked("hi"), said("hello"), turn_end(), pid=in_a_pane(box, account), **known)
            for _ in range(3)
        )
        self.held.update(status="busy")  # so that the watcher delivers nothing
        self._furnish()

    def _add_github(self):
        box, app = self.box, self.box.servers.enter_context(GitHub(self.box)).app
        app.required = {"Tests": None}
        app.pull().merge()
        for pull in (app.pull(), app.pull()):
            app.run(pull.sha, Tests="success")
        app.job(app.main("success"), "Gate", "success", log="decided")
        with (box.config / "fleet.toml").open("a") as settings:
            settings.write(SETTINGS)

    def _furnish(self):
        box, gone = self.box, Dummy(self.box, asked("hi"), said("bye"))
        for session, slug in ((self.held, "held"), (gone, "gone")):
            box.ok("operator-here", slug, env=session.env)
        box.ok(programs.ours("fleet-hook"), stdin=event(box, gone, "SessionEnd"), env=gone.env)
        gone.kill()
        (box.project / "queue").mkdir()
        self._move_the_queue_on()
        for line in (
            "row-fence assign --board board --item A",
            "fleet write-guard on .",
            "drive-gate arm --queue queue",
        ):
            box.ok(*line.split(), env=self.held.env)
        ask = ("fleet", "blocked", "raise", "Which?", "--recommend", "This", "--task", "held")
        self.block = box.json(*ask)["id"]
        box.ok("fleet", "blocked", "answer", self.block, "That")
        box.ok("fleet", "github", "review-sub", "add", "acme/app#2", env=self.held.env)
        self.lane = box.ok("lane-scratch", "A", env=self.held.env)
        box.git(box.home, "init", "--bare", "state.git")
        box.ok("fleet", "sync", "--remote", box.home / "state.git")
        self.log = box.home / "backup.log"
        self.log.write_text(f"{time.strftime('%Y-%m-%d %H:%M:%S')} backup OK\n")
        (box.config / "systems.toml").write_text(
            '[[system]]\nid = "backup"\n[[system.signals]]\ntype = "log-match-age"\n'
            'path = "~/backup.log"\npattern = "backup OK"\nstale_after = "1d"\n'
        )

    def _move_the_queue_on(self):
        """Each stop then finds progress made, and is blocked."""
        earlier = list((self.box.project / "queue").iterdir())
        (self.box.project / "queue" / uuid.uuid4().hex).touch()
        for path in earlier:
            path.unlink()

    def steps(self):
        """By name. The hooks go through `sh`, as `settings.json` has them."""
        return self._hooks() | dict(map(self._command, COMMANDS.strip().splitlines()))

    def _command(self, line):
        words = line.split()
        code = int(words.pop(0)) if words[0].isdigit() else 0
        env = self.held.env if words[0] == "in" and words.pop(0) else None
        given = [{"IDLE": self.idle.sid, "BLOCK": self.block}.get(word, word) for word in words]
        token = "fake-token-of-extra" * ("--stdin" in words)
        return shlex.join(words), Step(given, code, env, token)

    def _hooks(self):
        box, idle, held, passing = self.box, self.idle, self.held, self.passing
        settings = json.loads((box.config / "settings.json").read_text())
        wired = ["/bin/sh", "-c", settings["hooks"]["Stop"][0]["hooks"][0]["command"]]
        shown = ["/bin/sh", "-c", settings["statusLine"]["command"]]
        limits = {"five_hour": {"used_percentage": 31}}

        def hook(session, name, words=wired, says="", prepare=lambda: None, **fields):
            return Step(words, 0, session.env, event(box, session, name, **fields), says, prepare)

        def tool(session, name, says="", **given):
            return hook(session, "PreToolUse", says=says, tool_name=name, tool_input=given)

        def status_line(spent):
            cost = {"total_api_duration_ms": spent}
            return hook(idle, "Status", shown, "work", rate_limits=limits, cost=cost)

        other = hook(passing, "Stop", permission_mode="default")
        overwrite = f"ls > {shlex.quote(self.lane)}/../../x"
        return {
            "hook: a session starts": hook(passing, "SessionStart", source="resume"),
            "hook: a stop with news": hook(
                passing, "Stop", prepare=lambda: other.run(box), permission_mode="plan"
            ),
            "hook: a stop with none": hook(passing, "Stop", permission_mode="plan"),
            "hook: a turn fails": hook(passing, "StopFailure", error="server_error"),
            "hook: a tool call passes": tool(passing, "Bash", command="ls"),
            "hook: a session ends": hook(passing, "SessionEnd", reason="logout"),
            "hook: a gate blocks": hook(
                held, "Stop", says="block", prepare=self._move_the_queue_on
            ),
            "hook: a write-guard refuses": tool(held, "Write", "deny", file_path="x"),
            "hook: a lane guard passes": tool(
                held, "Bash", command=f"ls > {shlex.quote(self.lane)}/x"
            ),
            "hook: a lane guard refuses": tool(held, "Bash", "deny", command=overwrite),
            "status line": status_line(1),
            "status line, with a new reading": status_line(2),
        }
