"""Running outside programs, always with a time limit."""

from __future__ import annotations

import os
import sys
from collections.abc import Container, Mapping, Sequence

from fleettools.core.verdict import CouldNotLook

TYPE_CHECKING = False
if TYPE_CHECKING:  # the status line imports this module
    from subprocess import Popen
    from typing import Any, NoReturn

_INSTALLERS = {
    "apt-get": "sudo apt-get install tmux",
    "dnf": "sudo dnf install tmux",
    "pacman": "sudo pacman -S tmux",
    "zypper": "sudo zypper install tmux",
    "apk": "sudo apk add tmux",
}


class Failed(CouldNotLook):
    """The program ran and exited with an error."""

    code = 1
    output = ""


class TimedOut(CouldNotLook):
    pass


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


def run(*command: str, timeout: float, **options: Any) -> str:
    """`output`, as text."""
    return output(*command, timeout=timeout, **options).decode(errors="replace")


def output(
    *command: str,
    timeout: float,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    cwd: str | None = None,
    fine: Container[int] = (0,),
    whole_group: bool = False,
) -> bytes:
    """The program's output, if its exit code is one of `fine`.

    With `whole_group` it gets no terminal to prompt on, and its children end with it.
    """
    import subprocess

    name, pipe = os.path.basename(command[0]), subprocess.PIPE
    try:
        child = subprocess.Popen(
            command,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            env=env,
            cwd=cwd,
            start_new_session=whole_group,
        )
    except OSError as error:
        if isinstance(error, FileNotFoundError) and error.filename == command[0]:
            raise _missing(name) from error
        raise CouldNotLook(f"cannot run {name}: {error}") from error
    with child:
        try:
            out, err = child.communicate(stdin, timeout)
        except BaseException as error:
            _end(child, whole_group=whole_group)
            if isinstance(error, subprocess.TimeoutExpired):
                raise TimedOut(f"{name} did not answer within {timeout:g}s") from error
            raise
    if child.returncode not in fine:
        said = (err or out).decode(errors="replace").strip()
        failure = Failed(f"{name} failed: {said or f'exit {child.returncode}'}")
        failure.code, failure.output = child.returncode, out.decode(errors="replace")
        raise failure
    return out


def _end(child: Popen[bytes], *, whole_group: bool) -> None:
    import signal
    import subprocess
    from contextlib import suppress

    if not whole_group:
        child.kill()
        return
    for sent in (signal.SIGTERM, signal.SIGKILL):  # the first lets git remove its lock files
        with suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
            os.killpg(child.pid, sent)
            child.wait(2)


def detach(command: Sequence[str], env: Mapping[str, str], *keeping: int) -> Popen[bytes]:
    """Start a process that outlives this one, with no terminal. It inherits `keeping`."""
    import subprocess

    nowhere = subprocess.DEVNULL
    return subprocess.Popen(
        command,
        env=env,
        cwd="/",
        stdin=nowhere,
        stdout=nowhere,
        stderr=nowhere,
        pass_fds=keeping,
        start_new_session=True,
    )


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
    how |= {
        "codex": "npm install -g @openai/codex",
        "pi": "npm install -g @mariozechner/pi-coding-agent",
    }
    remedy = f"; install it with: {how[program]}" if program in how else ""
    remedy = "; see https://cli.github.com" if program == "gh" else remedy
    return CouldNotLook(f"{program} is not on PATH{remedy}")


def _tmux_installer() -> str:
    for manager, line in _INSTALLERS.items():
        if os.path.exists(f"/usr/bin/{manager}") or os.path.exists(f"/sbin/{manager}"):
            return line
    return "brew install tmux" if sys.platform == "darwin" else "your package manager"
