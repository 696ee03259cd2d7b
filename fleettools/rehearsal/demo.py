"""`fleet demo`: the whole loop, on real Claude Code sessions in a sandbox."""

from __future__ import annotations

import json
import os
import shlex
import signal
import subprocess
import sys
import threading

import click

from fleettools.core import words
from fleettools.core.command import command, wants_json
from fleettools.core.verdict import Answer, Refused
from fleettools.rehearsal.sandbox import Sandbox
from fleettools.rehearsal.stand_in import Limit, Reply, shell


@command(example="fleet demo")
def demo() -> Answer:
    """Watch a small fleet run in a sandbox. It needs no account and leaves nothing behind."""
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    with Sandbox() as box:
        tour = Tour(box)
        tour.walk()
        if sys.stdin.isatty() and sys.stdout.isatty() and not wants_json():
            tour.end_in_top()
    text = "\nOK that was real Claude Code, and the sandbox is gone. For your own fleet: fleet up"
    return Answer(text, steps=tour.steps)


class Tour:
    def __init__(self, box: Sandbox) -> None:
        self.box = box
        self.steps: list[dict[str, object]] = []

    def walk(self) -> None:
        api, finish = self.box.api, threading.Event()
        api.script("Fix the login", Reply("The redirect dropped its query.", context_tokens=84_000))
        api.script("What was wrong", Reply("It dropped ?next=. There is a test for that now."))
        api.script("Write the guide", Reply("It is written.\n\nDONE", until=finish))
        api.script("Clean the build", shell("rm -r build"))
        api.script("Where were we", lambda asked: Reply(_recall(asked.history)))
        self.box.run("fleet", "up")

        self.say("Three real Claude Code sessions start in a private tmux, under a cap of three.")
        self.run("fleet config session_cap.max_sessions 3")
        self.run("start-operator login --goal 'Fix the login redirect'")
        self.run("start-operator guide --goal 'Write the guide'")
        self.run("start-operator clean --goal 'Clean the build'")
        self.say("A fourth is turned away.")
        self.run("start-operator extra", exits=75)
        self.say("One of them stops at a permission prompt, and goes to the top of the list.")
        self.run("fleet wait clean", exits=1)
        self.run("fleet status")
        self.say("A message reaches an idle session, and is never forced on a busy one.")
        self.run("msg login 'What was wrong?' --wait")
        self.run("msg guide 'Hurry up'", exits=1)
        finish.set()
        self.run("fleet wait guide")
        self.say("A session leaves by its own exit path, and comes back with its history.")
        self.run("session-exit login")
        self.run("fleet status --ended")
        self.run("session-resume login")
        self.run("msg login 'Where were we?' --wait")

    def end_in_top(self) -> None:
        box, run = self.box, self.box.run
        self.say("Four more start, for a session in each state. Then fleet top opens; q leaves it.")
        box.settings(permissions={"defaultMode": "default", "allow": ["Bash(sleep:*)"]})
        box.api.script("Migrate the data", Reply("", until=threading.Event()))
        box.api.script("Translate it", Limit())
        box.api.script("Run the tests", *[shell("sleep 1")] * 10_000)
        run("fleet", "config", "session_cap.max_sessions", 8)
        run("fleet", "config", "pulse.stalled_after", "5s")
        for slug, goal in (
            ("migrate", "Migrate the data"),
            ("translate", "Translate it"),
            ("tests", "Run the tests"),
        ):
            run("start-operator", slug, "--goal", goal)
        pid = json.loads(run("start-operator", "garbled", "--json").stdout)["pid"]
        run("host-headroom")
        (box.config / "sessions" / f"{pid}.json").write_text("")
        terminal = {name: os.environ[name] for name in ("TERM", "COLORTERM") if name in os.environ}
        subprocess.run([box.bin / "fleet", "top"], env=box.env | terminal, cwd=box.project)

    def say(self, text: str) -> None:
        self._show(f"\n{text}", bold=True)

    def run(self, line: str, exits: int = 0) -> None:
        self._show(f"$ {line}", fg="cyan")
        done = self.box.run(*shlex.split(line))
        output = (done.stdout + done.stderr).rstrip()
        self._show(words.printable(output))
        self.steps.append({"command": line, "exit": done.returncode, "output": output})
        if done.returncode != exits:
            raise Refused(f"`{line}` exited {done.returncode}, not {exits}", steps=self.steps)

    def _show(self, text: str, bold: bool = False, fg: str | None = None) -> None:
        if not wants_json():
            click.secho(text, bold=bold, fg=fg)


def _recall(history: str) -> str:
    remembered = "dropped ?next=" in history
    return "On the login redirect, which dropped ?next=." if remembered else "I have no idea."
