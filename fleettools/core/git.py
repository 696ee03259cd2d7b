"""The one door to git. It never prompts, and a read takes no lock."""

from __future__ import annotations

import os

from fleettools.core import programs

TIMEOUT = 60.0
_ELSEWHERE = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
_QUIET = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "false",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "GIT_OPTIONAL_LOCKS": "0",
}


_US = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "fleettools"), ("EMAIL", "fleettools@localhost"))
}


def run(
    folder: str,
    *arguments: str,
    timeout: float = TIMEOUT,
    stdin: str = "",
    fine: tuple[int, ...] = (0,),
    as_us: bool = False,
    **variables: str,
) -> str:
    """With `as_us`, a commit is made under this program's name, and not under the person's."""
    variables |= _US if as_us else {}
    return _output(folder, arguments, timeout, stdin, fine, variables).decode(errors="replace")


def blob(folder: str, object_id: str) -> bytes:
    return _output(folder, ("cat-file", "blob", object_id), TIMEOUT, "", (0,), {})


def _output(
    folder: str,
    arguments: tuple[str, ...],
    timeout: float,
    stdin: str,
    fine: tuple[int, ...],
    variables: dict[str, str],
) -> bytes:
    env = {name: value for name, value in os.environ.items() if name not in _ELSEWHERE}
    return programs.output(
        *("git", "-C", folder, *arguments),
        timeout=timeout,
        stdin=stdin.encode(),
        env=env | _QUIET | variables,
        fine=fine,
        whole_group=True,
    )


def word(folder: str, *arguments: str) -> str | None:
    """A one-line answer, from a command that exits 1 when there is none."""
    return run(folder, *arguments, fine=(0, 1)).removesuffix("\n") or None


def names(folder: str, command: str, *arguments: str, stdin: str = "") -> list[str]:
    listing = run(folder, command, "-z", *arguments, stdin=stdin, fine=(0, 1))
    return list(filter(None, listing.split("\0")))


def top(folder: str) -> str | None:
    """The root of the work tree that holds the folder; None outside any."""
    try:
        return word(folder, "rev-parse", "--show-toplevel")
    except programs.Failed as error:
        if os.path.isdir(folder) and "dubious ownership" not in str(error):
            return None
        raise


def branch(folder: str) -> str | None:
    return word(folder, "symbolic-ref", "--quiet", "--short", "HEAD")


def commit(folder: str, ref: str) -> str | None:
    return word(folder, "rev-parse", "--quiet", "--verify", "--end-of-options", f"{ref}^{{commit}}")
