"""The product's sandbox, with the shorthand that tests want."""

import json
import os
import shlex
import signal
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from fleettools.core import clock, process
from fleettools.rehearsal.sandbox import Sandbox
from fleettools.rehearsal.stand_in import Reply, shell

ROOT = Path(__file__).parents[2]
THOROUGH = "FLEET_FUZZ" in os.environ


def until(condition, timeout=40):
    """The condition's first true value. One that costs a process is asked less often."""
    for _ in clock.ticks(timeout):
        began = time.monotonic()
        if value := condition():
            return value
        time.sleep(min(0.6, 3 * (time.monotonic() - began)))
    raise AssertionError(f"not true after {timeout}s: {condition}")


class Box(Sandbox):
    def __init__(self, home="home"):
        super().__init__()
        self.home = self.home.rename(self.root / home)
        self.project, self.config = self.home / "project", self.home / ".claude"
        self.env["HOME"] = str(self.home)
        self.trust(self.project)
        self.settings(permissions={"defaultMode": "default", "allow": ["Bash"]})
        self._holds, self.servers = [], ExitStack()

    def __exit__(self, *details):
        for hold in self._holds:
            hold.set()
        super().__exit__(*details)
        self.servers.close()

    def ok(self, *command, **options):
        done = self.run(*command, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def fails(self, code, *command, **options):
        done = self.run(*command, **options)
        assert done.returncode == code, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done.stdout + done.stderr

    def json(self, *command, code=0, **options):
        command = list(command)
        command.insert(command.index("--") if "--" in command else len(command), "--json")
        done = self.run(*command, **options)
        assert done.returncode == code, done.stdout + done.stderr
        return json.loads(done.stdout)

    def spawn(self, *command, env=None):
        return subprocess.Popen(
            list(map(str, command)),
            env=self.env | (env or {}),
            cwd=self.project,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def cap(self, sessions):
        self.set("session_cap.max_sessions", sessions)

    def set(self, key, value):
        self.ok("fleet", "config", key, value)

    @contextmanager
    def editing(self, path):
        """A record under `jobs/`, to plant a state that would take hours to reach."""
        record = json.loads((path := self.config / "jobs" / path).read_text())
        yield record
        (staged := path.with_suffix(".planted")).write_text(json.dumps(record))
        staged.replace(path)

    def attach(self, live):
        """A person looks at the session. Returns the pane that their client runs in."""
        client = f"TMUX= tmux attach -t {live.pane}"
        pane = self.terminal(client)
        until(lambda: self.ok("tmux", "list-clients"))
        return pane

    def inside(self, live, line):
        """What a shell line prints when the session itself runs it, and its exit code."""
        cue = f"run {os.urandom(4).hex()}"
        self.api.script(cue, shell(f'{line} 2>&1; echo "exit=$?"'), lambda r: Reply(r.news))
        said = self.ok("msg", live.sid, cue, "--wait")
        return int(said.rpartition("exit=")[2].split()[0]), said

    def start(self, slug, *arguments, **options):
        """A real session, once its first turn, if it has one, is over."""
        started = self.json("start-operator", slug, *arguments, **options)
        self.ok("fleet", "wait", started["sid"])
        return Live(self, started)

    def busy(self, slug):
        """A real session in the middle of a turn, and the event that lets the turn end."""
        finish = self.hold(f"hold {slug}")
        started = self.json("start-operator", slug, "--goal", f"hold {slug}")
        return Live(self, started), finish

    def hold(self, cue, answer="held answer"):
        self._holds.append(finish := threading.Event())
        self.api.script(cue, Reply(answer, until=finish))
        return finish

    def by_hand(self, *arguments, prompt=None, server=None):
        """A real session that a person starts from a shell in a pane."""
        known = {row["pid"] for row in self.sessions()}
        tmux = ["tmux", "-u", *(["-L", server] if server else [])]
        pane = self.ok(*tmux, "new-session", "-dP", "-F#{pane_id}", "-x160", "bash", "--norc")
        self.ok(
            *tmux,
            "send-keys",
            "-t",
            pane,
            shlex.join(["claude", *arguments, *filter(None, [prompt])]),
            "Enter",
        )

        def arrived():
            rows = [row for row in self.sessions() if row["pid"] not in known]
            return rows and rows[0]["state"] == "idle" and rows[0]

        live = Live(self, until(arrived))
        until(lambda: "❯\xa0" in live.screen())
        if prompt:
            live.hears(prompt)
        return live

    def at_terminal(self, line):
        """Run a shell line as a person would, in a pane. Returns its exit code and the screen."""
        pane = self.terminal(f'{line}; echo "exit=$?"; cat')
        shown = until(lambda: "exit=" in (text := self.screen(pane)) and text)
        return int(shown.rpartition("exit=")[2].split()[0]), shown

    def terminal(self, line, width=160):
        return self.ok(
            "tmux", "-u", "new-session", "-dP", "-F#{pane_id}", "-x", width, "sh", "-c", line
        )

    def screen(self, pane):
        return "\n".join(self.tmux.cmd("capture-pane", "-pJ", "-t", pane).stdout)

    def sessions(self):
        return json.loads(self.run("fleet", "status", "--json").stdout)["sessions"]

    @property
    def watcher(self):
        """Its process, if it runs."""
        path = self.config / "jobs/nudge/process.json"
        known = path.exists() and json.loads(path.read_text())["process"]
        return known and (found := process.Identity(**known)).alive() and found

    def settled(self):
        """The watcher has had its chance: it has since served a session that it heard of later."""
        if not hasattr(self, "_witness"):
            self._witness = self.start("witness")
        for _ in range(2):
            self.ok("msg", "--queue", "witness", mark := os.urandom(4).hex())
            self._witness.hears(mark)

    def git(self, folder, *arguments):
        return self.ok(
            "git", "-C", folder, "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments
        )

    def commit(self, folder, **files):
        """In a repository that is made if need be. `__` in a name is a slash."""
        if not (folder / ".git").exists():
            self.ok("git", "init", "-b", "main", folder)
        for name, text in files.items():
            (path := folder / name.replace("__", "/")).parent.mkdir(exist_ok=True)
            path.write_text(text)
            self.git(folder, "add", "-f", path)
        self.git(folder, "commit", "--allow-empty", "-m", "change")

    def task(self, slug):
        return json.loads((self.config / "jobs/tasks" / slug / "task.json").read_text())

    def log(self, tool):
        path = self.config / "jobs" / tool / f"{tool}.log"
        return path.read_text() if path.exists() else ""

    def without(self, program):
        """An environment whose PATH has the tools, but not this program."""
        folder = self.root / f"without-{program}"
        folder.mkdir(exist_ok=True)
        for link in self.bin.iterdir():
            if link.name != program and not (folder / link.name).exists():
                (folder / link.name).symlink_to(link)
        return {"PATH": str(folder)}

    @property
    def tmux_pid(self):
        return int(self.ok("tmux", "display", "-p", "#{pid}"))


@contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


class Live:
    """A real session, and the person at its keyboard."""

    def __init__(self, box, facts):
        self.box, self.sid, self.pid, self.pane = box, facts["sid"], facts["pid"], facts["pane"]
        self.roster_file = box.config / "sessions" / f"{self.pid}.json"
        self.tmux = type(box.tmux)(socket_path=facts["tmux_socket"])

    def screen(self):
        return self.box.ok("tmux", "-uS", self.tmux.socket_path, "capturep", "-pJt", self.pane)

    def press(self, *keys):
        self.tmux.cmd("send-keys", "-t", self.pane, *keys)

    def type(self, text):
        self.press("-l", text)
        until(lambda: f"❯\xa0{text}" in self.screen())

    def enter(self, text):
        self.type(text)
        self.press("Enter")

    def switch(self, command):
        """Run /clear or /resume. Returns the UUID that the process then holds."""
        before = self.row()["sid"]
        self.enter(command)
        return until(lambda: (sid := self.row()["sid"]) != before and sid)

    def row(self):
        return next(row for row in self.box.sessions() if row["pid"] == self.pid)

    def reaches(self, state):
        return until(lambda: (row := self.row())["state"] == state and row)

    def heard(self):
        return [request.news for request in self.box.api.requests(self.sid)]

    def hears(self, words):
        """The first request that has these words as news, once the turn is over."""
        found = until(lambda: next((news for news in self.heard() if words in news), None))
        self.box.run("fleet", "wait", self.sid)
        return found

    def times_heard(self, words):
        return sum(request.prompt.count(words) for request in self.box.api.requests(self.sid))

    def prompts(self):
        path = next(self.box.config.glob(f"projects/*/{self.sid}.jsonl"))
        return [line for line in map(json.loads, path.read_text().splitlines()) if "origin" in line]

    def alive(self):
        return process.find(self.pid) is not None

    def arguments(self):
        return psutil.Process(self.pid).cmdline()

    def kill(self):
        os.kill(self.pid, signal.SIGKILL)
        until(lambda: not self.alive())
