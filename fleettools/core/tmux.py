"""The one door to tmux. A server is its socket; None is the one that a plain `tmux` reaches.

libtmux is not used here: it has no time limits, and reports a missing server as an empty one.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence

import msgspec

from fleettools.core import files, programs
from fleettools.core.verdict import CouldNotLook

TIMEOUT = 4.0
SWITCH = "switch-client"
_MARK = "@fleettools"
_SEPARATOR = "\u241e"
_FIELDS = {
    "socket": "#{socket_path}",
    "id": "#{pane_id}",
    "pid": "#{pane_pid}",
    "tty": "#{pane_tty}",
    "dead": "#{pane_dead}",
    "in_mode": "#{pane_in_mode}",
    "input_off": "#{pane_input_off}",
    "synchronized": "#{pane_synchronized}",
    "server": "#{pid}",
    "session_id": "#{session_id}",
    "ours": f"#{{?{_MARK},1,0}}",
    "clients": "#{session_attached}",
    "current": "#{window_active}",
    "input_at": "#{session_activity}",
    "output_at": "#{window_activity}",
    "index": "#{window_index}",
    "session": "#{session_name}",
    "title": "#{pane_title}",
    "window": "#{s/\n/ /:window_name}",
}
_FORMAT = _SEPARATOR.join(_FIELDS.values())


class NoServer(CouldNotLook):
    """Nothing listens on the socket."""


class Pane(msgspec.Struct, frozen=True):
    socket: str
    id: str
    pid: int
    tty: str
    dead: bool
    in_mode: bool
    input_off: bool
    synchronized: bool
    server: int
    session_id: str
    ours: bool
    """These tools made its tmux session."""
    clients: int
    current: bool
    """Its window is the one that its session's clients see."""
    input_at: int
    output_at: int
    index: int
    session: str
    window: str
    title: str = ""


def panes(socket: str | None) -> list[Pane]:
    return _parse(_run(socket, "list-panes", "-a", "-F", _FORMAT))


def variables(socket: str | None) -> list[str]:
    """The names in the server's environment."""
    return re.findall(r"(?m)^(\w+)=", _run(socket, "show-environment", "-g"))


def capture(pane: Pane) -> str:
    """The visible screen, with its colour codes."""
    return _run(pane.socket, "capture-pane", "-p", "-e", "-t", pane.id)


def last_words(pane: Pane) -> str:
    """The end of what a pane's program printed, scrolled away or not."""
    text = _run(pane.socket, "capture-pane", "-p", "-J", "-S", "-20", "-t", pane.id)
    lines = [line.strip() for line in text.splitlines() if not line.startswith("Pane is dead")]
    return " ".join(list(filter(None, lines))[-4:])


def new_pane(
    command: Sequence[str],
    cwd: str,
    env: Mapping[str, str],
    *,
    session: str,
    window: str,
    socket: str | None = None,
    join: bool = False,
) -> Pane:
    """Run `command` in a new session; with `join`, in a new window if that name is taken.

    Should the command fail, its pane stays, to show why.
    """
    try:
        taken = {pane.session: pane.session_id for pane in panes(socket)}
    except NoServer:
        taken = {}
        if socket:  # a reboot removes the folder too
            files.make_folder(os.path.dirname(socket))
    # tmux would change these characters itself, or read them as part of a target.
    base = re.sub(r"^=|#(?=\[)|[$.:\\\x00-\x1f\x7f-\x9f\u241e]", "_", session) or "claude"
    if join and base in taken:
        target = f"{taken[base]}:{{end}}"
        create, mark = ["new-window", "-a", "-t", target], []
    else:
        choices = [base, *(f"{base}-{n}" for n in range(2, len(taken) + 2))]
        name = next(choice for choice in choices if choice not in taken)
        target = f"={name}:"
        create = ["new-session", "-s", _literal(name), "-x", "160", "-y", "48"]
        mark = [";", "set-option", "-t", target, _MARK, "1"]
    # The directory is the client's own, because tmux would expand a `#` in `-c`.
    create += ["-d", "-P", "-F", _FORMAT, *(["-n", _literal(window)] if window else [])]
    keep = ["set-option", "-p", "-t", target, "remain-on-exit", "failed"]
    return _parse(_run(socket, *create, "--", *command, ";", *keep, *mark, cwd=cwd, env=env))[0]


def keep_when_dead(pane: Pane, keep: bool) -> None:
    _run(
        pane.socket, "set-option", "-p", "-t", pane.id, "remain-on-exit", "on" if keep else "failed"
    )


def respawn(pane: Pane, command: Sequence[str]) -> Pane:
    """Run `command` in place of whatever the pane has."""
    again = ["respawn-pane", "-k", "-t", pane.id, "--", *command]
    keep = ["set-option", "-p", "-t", pane.id, "remain-on-exit", "failed"]
    show = ["display-message", "-p", "-t", pane.id, _FORMAT]
    return _parse(_run(pane.socket, *again, ";", *keep, ";", *show))[0]


def _literal(name: str) -> str:
    """tmux expands formats in a name, and takes a last `;` for the end of the command."""
    # It leaves any number of `#` before a `[` as they are.
    doubled = re.sub(r"#+\[?", lambda run: run[0] if "[" in run[0] else run[0] * 2, name)
    return re.sub(";$", r"\\;", doubled)


def paste(pane: Pane, text: str) -> None:
    buffer = f"fleettools-{os.urandom(6).hex()}"
    load = ["load-buffer", "-b", buffer, "-"]
    deliver = ["paste-buffer", "-p", "-r", "-d", "-b", buffer, "-t", pane.id]
    _run(pane.socket, *load, ";", *deliver, stdin=text.encode())


def press(pane: Pane, *keys: str) -> None:
    _run(pane.socket, "send-keys", "-t", pane.id, *keys)


def kill_if_dead(pane: Pane) -> bool:
    """Remove the pane's session if all its panes are dead, with no gap for one to come alive."""
    all_dead = "#{==:#{W:#{P:#{?pane_dead,,alive}}},}"
    remove = f"kill-session -t '{pane.session_id}'"
    target = ["-t", f"{pane.session_id}:"]
    return not _run(pane.socket, "if-shell", "-F", *target, all_dead, remove, "display -p alive")


def kill(pane: Pane) -> None:
    _run(pane.socket, "kill-pane", "-t", pane.id)


def jump_command(pane: Pane) -> list[str]:
    """What takes this terminal to the pane: a switch within one server, else an attach."""
    inside = socket_in(os.environ.get("TMUX")) == pane.socket
    verb = SWITCH if inside else "attach-session"
    return ["tmux", "-S", pane.socket, verb, "-t", pane.id]


def current_pane() -> tuple[str, str] | None:
    """The socket and id of the pane that the caller, or the key that ran it, is in."""
    if not (socket := socket_in(os.environ.get("TMUX"))):
        return None
    return socket, _run(socket, "display-message", "-p", "#{pane_id}").strip()


def socket_in(variable: str | None) -> str | None:
    """The socket that a value of `$TMUX`, `socket,server pid,session`, names."""
    return variable.rsplit(",", 2)[0] if variable else None


def server_in(variable: str | None) -> int | None:
    pid = (variable or "").rsplit(",", 2)[1:2]
    return int(pid[0]) if pid and pid[0].isdecimal() else None


def _parse(listing: str) -> list[Pane]:
    rows = [line.split(_SEPARATOR, len(_FIELDS) - 1) for line in listing.split("\n") if line]
    try:
        named = [dict(zip(_FIELDS, row, strict=True)) for row in rows]
        return msgspec.convert(named, list[Pane], strict=False)
    except ValueError as error:
        raise CouldNotLook(f"cannot understand tmux; 3.2 or later is needed: {error}") from error


def _run(
    socket: str | None,
    *arguments: str,
    stdin: bytes = b"",
    cwd: str | None = None,
    env: Mapping[str, str] | None = None,
) -> str:
    # Without -u, a client in the C locale prints every non-ASCII character as `_`.
    command = ["tmux", "-u", *(["-S", socket] if socket else []), *arguments]
    try:
        return programs.run(*command, timeout=TIMEOUT, stdin=stdin, cwd=cwd, env=env)
    except programs.Failed as error:
        signs = ("no server running", "(No such file or directory)", "server exited")
        if any(sign in str(error) for sign in signs):
            raise NoServer(str(error)) from error
        raise
