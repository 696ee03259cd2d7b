"""Claude Code's command line: which flags shape a session, and so belong on its resume."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence

import msgspec

from fleettools.core import files, paths, process, store
from fleettools.core.verdict import WrongUsage
from fleettools.observe.roster import Session

_SWITCHES = """--allow-dangerously-skip-permissions --ax-screen-reader --bare --brief --chrome
    --dangerously-skip-permissions --disable-slash-commands --exclude-dynamic-system-prompt-sections
    --ide --no-chrome --restricted --safe-mode --strict-mcp-config --verbose""".split()
_ONE_VALUE = """--agent --agents --append-system-prompt --append-system-prompt-file --autocompact
    --effort --fallback-model --model --permission-mode --plugin-dir --plugin-url --setting-sources
    --settings --system-prompt --system-prompt-file --system-prompt-snapshot
    --teammate-mode""".split()
_MANY_VALUES = """--add-dir --allowed-tools --allowedTools --betas --channels --disallowed-tools
    --disallowedTools --mcp-config --tools""".split()

NOT_A_NEW_SESSION = """-p --print -c --continue -r --resume --session-id --fork-session --from-pr
    --teleport --bg --background --cloud --desktop --tmux --""".split()


def parse(arguments: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """Each flag that shapes the session, with its values. The prompt and the rest are left out."""
    rest = deque(arguments)
    while rest and (word := rest.popleft()) != "--":
        flag, joined, value = word.partition("=")
        values = [value] if joined else []
        if flag in _ONE_VALUE + _MANY_VALUES and not joined:
            if not rest:
                return
            values.append(rest.popleft())
            while flag in _MANY_VALUES and rest and (rest[0] == "-" or rest[0][:1] != "-"):
                values.append(rest.popleft())
        if (values and flag in _ONE_VALUE + _MANY_VALUES) or word in _SWITCHES:
            yield flag, values


def value(arguments: Sequence[str], wanted: str) -> str | None:
    """The last value given for a flag: that is the one that Claude Code obeys."""
    given = [values[-1] for flag, values in parse(arguments) if flag == wanted and values]
    return given[-1] if given else None


def has(arguments: Sequence[str], wanted: str) -> bool:
    return any(flag == wanted for flag, _ in parse(arguments))


def in_mode(arguments: Sequence[str], mode: str | None) -> list[str]:
    """The arguments for a session that was last in `mode`, so that it comes back no bolder."""
    skip = "--dangerously-skip-permissions"
    starts_in = (
        "bypassPermissions" if has(arguments, skip) else value(arguments, "--permission-mode")
    )
    if mode in (None, "bypassPermissions", starts_in):
        return list(arguments)
    kept = (("--allow" + skip[1:] if flag == skip else flag, v) for flag, v in parse(arguments))
    words = [
        word for flag, values in kept if flag != "--permission-mode" for word in (flag, *values)
    ]
    return [*words, "--permission-mode", str(mode)]


def insist_on_a_new_session(arguments: Sequence[str]) -> None:
    if arguments and not arguments[0].startswith("-"):
        raise WrongUsage(f"{arguments[0]!r} is not a flag of claude; a prompt goes in --goal")
    for word in arguments:
        if word.partition("=")[0] in NOT_A_NEW_SESSION:
            raise WrongUsage(f"{word} is not for a new session in a pane; see session-resume")


def is_json(text: str) -> bool:
    return text.lstrip().startswith("{")


class _Job(msgspec.Struct, rename="camel"):
    respawn_flags: list[str] = []


def of(session: Session) -> list[str]:
    """The arguments that a session runs with."""
    if session.entry and session.entry.job_id:
        # A background worker is started blank and is handed its flags afterwards.
        path = paths.jobs(session.entry.job_id, "state.json")
        return store.parse(files.read(path) or b"{}", _Job, path).respawn_flags
    if session.record:
        return session.record.flags
    return process.arguments(session.process.pid)[1:]
