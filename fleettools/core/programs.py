"""Running outside programs, always with a time limit."""

from __future__ import annotations

import os
import sys
from collections.abc import Container, Mapping, Sequence

from fleettools.core.verdict import CouldNotLook

TYPE_CHECKING = False
if TYPE_CHECKING:  # the status line imports this module
    from typing import NoReturn

_INSTALLERS = {
    "apt-get": "sudo apt-get install tmux",
    "dnf": "sudo dnf install tmux",
    "pacman": "sudo pacman -S tmux",
    "zypper": "sudo zypper install tmux",
    "apk": "sudo apk add tmux",
}


class Failed(CouldNotLook):
    """The program ran and exited with an error."""


def on_a_mac() -> bool:
    """Whether to call macOS's programs. A rehearsal sets the variable and supplies stand-ins."""
    return os.environ.get("FLEET_PLATFORM", sys.platform) == "darwin"


def find(program: str) -> str:
    import shutil

    if found := shutil.which(program):
        return os.path.abspath(found)
    raise _missing(program)


def ours(name: str) -> str:
    """One of this installation's console scripts, whatever PATH says."""
    for folder in (os.path.dirname(sys.executable), os.path.dirname(os.path.realpath(sys.argv[0]))):
        if os.path.exists(path := os.path.join(folder, name)):
            return path
    return find(name)


def run(
    *command: str,
    timeout: float,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    cwd: str | None = None,
    fine: Container[int] = (0,),
) -> str:
    """The program's output, if its exit code is one of `fine`."""
    import subprocess

    name = os.path.basename(command[0])
    try:
        done = subprocess.run(
            command, input=stdin, capture_output=True, timeout=timeout, env=env, cwd=cwd
        )
    except subprocess.TimeoutExpired as error:
        raise CouldNotLook(f"{name} did not answer within {timeout:g}s") from error
    except OSError as error:
        if isinstance(error, FileNotFoundError) and error.filename == command[0]:
            raise _missing(name) from error
        raise CouldNotLook(f"cannot run {name}: {error}") from error
    if done.returncode not in fine:
        said = (done.stderr or done.stdout).decode(errors="replace").strip()
        raise Failed(f"{name} failed: {said or f'exit {done.returncode}'}")
    return done.stdout.decode(errors="replace")


def become(command: Sequence[str], env: Mapping[str, str]) -> NoReturn:
    import signal

    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execve(find(command[0]), list(command), env)


def succeeds(*command: str, timeout: float = 20) -> bool:
    """For a program that answers with its exit code. One that is missing says no."""
    import shutil

    try:
        return bool(shutil.which(command[0])) and run(*command, timeout=timeout) is not None
    except Failed:
        return False


def _missing(program: str) -> CouldNotLook:
    how = {"tmux": _tmux_installer(), "claude": "npm install -g @anthropic-ai/claude-code"}
    remedy = f"; install it with: {how[program]}" if program in how else ""
    return CouldNotLook(f"{program} is not on PATH{remedy}")


def _tmux_installer() -> str:
    for manager, line in _INSTALLERS.items():
        if os.path.exists(f"/usr/bin/{manager}") or os.path.exists(f"/sbin/{manager}"):
            return line
    return "brew install tmux" if sys.platform == "darwin" else "your package manager"
