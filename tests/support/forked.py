"""Runs a step of the tour in a fork with the code loaded, and sees which files it reads.

That is five times as quick as a new process, and the tests of damage need thousands.
"""

import io
import multiprocessing
import os
import resource
import sys
from typing import NamedTuple

from fleettools import hook
from fleettools.cli import TOOLS
from fleettools.core import command, programs
from fleettools.nudge.desk import Desk
from fleettools.records import post
from tests.support.commands import every_command

WATCHER = "the watcher's visits"
_COMMANDS = every_command()
_LAZY = ("fleettools.observe.agents.claude", "concurrent.futures.thread", "apprise")
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([__name__, "tomlkit", "tomllib", "psutil", "subprocess", *_LAZY])


class Done(NamedTuple):
    code: int
    said: str
    read: set[str]


def run(box, step, *, disk_is_full=False):
    ours, theirs = _FORKS.Pipe(duplex=False)
    env = box.env | (step.env or {})
    given = (theirs, step.words, step.stdin, env, box.project, disk_is_full)
    (child := _FORKS.Process(target=_run, args=given)).start()
    theirs.close()
    with ours:
        done = ours.recv()
    child.join()
    return done


def _run(pipe, words, stdin, env, cwd, disk_is_full):
    os.setsid()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.stdin = io.TextIOWrapper(io.BytesIO(stdin.encode()))
    sys.stdout = sys.stderr = io.TextIOWrapper(said := io.BytesIO(), write_through=True)
    read = set()

    def note(event, details):
        if event == "open" and isinstance(details[0], str) and not details[2] & os.O_CREAT:
            read.add(os.path.realpath(details[0]))

    def end(code=0):
        pipe.send(Done(code, said.getvalue().decode(), set(read)))
        leave(0)

    leave, os._exit, programs.become = os._exit, end, lambda *_: end()
    sys.addaudithook(note)
    if disk_is_full:  # files can still be made and removed, but none can grow
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
    if words[0] in TOOLS:
        end(command.run(_COMMANDS[words[0]], words[0], words[1:]))
    if words[0] == WATCHER:
        for thread in {*post.index(post.Letter), *post.index(post.Wake)}:
            Desk(thread, lambda: None).visit()
        end()
    sys.argv = ["fleet-hook", *["statusline"] * ("statusline" in words[-1])]
    hook.main()
