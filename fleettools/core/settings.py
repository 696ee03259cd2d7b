"""`fleet.toml`: every setting, with its default, and how the file is read and changed."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from fleettools.core import cgroup, files, paths, words
from fleettools.core.verdict import CouldNotLook, WrongUsage

REFERENCE_MEMORY = 64 * 2**30


class Duration(str):
    """Text such as `20m`, as it was written, with its length in `seconds`."""

    def __init__(self, text: str) -> None:
        self.seconds = words.parse_duration(text)


def usable_memory() -> int:
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min((group.limit for group in cgroup.limited(physical)), default=physical)


def scaled_cap() -> int:
    return max(1, round(35 * usable_memory() / REFERENCE_MEMORY))


class Table(msgspec.Struct, forbid_unknown_fields=True):
    pass


class SessionCap(Table):
    max_sessions: Annotated[int, msgspec.Meta(ge=0)] = msgspec.field(default_factory=scaled_cap)
    expire_after: Duration = Duration("48h")
    expire_all: bool = False


class Pulse(Table):
    stalled_after: Duration = Duration("30m")


class Restore(Table):
    stagger: Duration = Duration("2s")


class Alerts(Table):
    urls: list[str] = []
    include_text: bool = False
    waiting_after: Duration = Duration("5m")
    pressure_after: Duration = Duration("30m")
    burst: Annotated[int, msgspec.Meta(ge=1)] = 15
    same_prompt: Annotated[int, msgspec.Meta(ge=2)] = 5
    forbidden_text: list[str] = []
    forbidden_in: list[str] = []


class KeepAlive(Table):
    enabled: bool = False
    after: Duration = Duration("40m")
    times: Annotated[int, msgspec.Meta(ge=0)] = 3


class Cache(Table):
    cold_after: Duration = Duration("50m")


Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


class Ccswitch(Table):
    auto_move: bool = False
    switch_at: Share = 0.80
    model_switch_at: Share = 0.95
    session_reserve: Share = 0.08
    debounce: Duration = Duration("120s")
    probe_every: Duration = Duration("300s")
    subagent_hold: Duration = Duration("1h")
    wake_stagger: Duration = Duration("10s")
    pace_target: Share = 0.98
    pace_no_new_work: Share = 0.95
    pace_exclude: list[str] = []


class Boards(Table):
    known: list[str] = []
    announce_to: list[str] = []
    frozen_after: Duration = Duration("30m")


class Doctrine(Table):
    canon: list[str] = []
    checkouts: list[str] = []
    branches: dict[str, str] = {}
    allow: dict[str, list[str]] = {}
    timeout: Duration = Duration("240s")


class Controls(Table):
    scripts: list[str] = []
    timeout: Duration = Duration("10m")


class Tasks(Table):
    lease: Duration = Duration("30m")
    check_timeout: Duration = Duration("10m")


class Supervise(Table):
    stall_after: Duration = Duration("30m")
    back_off: Duration = Duration("1m")
    rounds: Annotated[int, msgspec.Meta(ge=0)] = 3
    hand_overs: Annotated[int, msgspec.Meta(ge=0)] = 1


class Queues(Table):
    quick: Duration = Duration("60s")
    breaker_after: Annotated[int, msgspec.Meta(ge=1)] = 3


class Gate(Table):
    repo: str
    workflow: str
    line: Annotated[str, msgspec.Meta(min_length=1)]
    window: Duration = Duration("14d")


class Github(Table):
    repos: list[str] = []
    fix_in: dict[str, str] = {}
    fixer_args: list[str] = []
    ignored_workflows: list[str] = []
    lanes: dict[str, dict[str, str]] = {}
    stubs: list[str] = msgspec.field(
        default_factory=lambda: ["*docs*", "*stub*", "*skip*", "*noop*"]
    )
    docs: list[str] = msgspec.field(default_factory=lambda: ["*.md", "*.rst", "docs/*.png"])
    hold_labels: list[str] = msgspec.field(
        default_factory=lambda: ["hold*", "*[ -]hold", "do?not?merge*"]
    )
    approvals: Annotated[int, msgspec.Meta(ge=0)] = 0
    poll_every: Duration = Duration("30s")
    gates: list[Gate] = []

    def __post_init__(self) -> None:
        from fleettools.core.github_names import repo

        try:
            self.fix_in = {repo(name): folder for name, folder in self.fix_in.items()}
            self.lanes = {repo(name): lanes for name, lanes in self.lanes.items()}
            self.repos = [*dict.fromkeys(map(repo, self.repos))]
            for gate in self.gates:
                gate.repo = repo(gate.repo)
        except WrongUsage as error:
            raise ValueError(str(error)) from error

    @property
    def watched(self) -> list[str]:
        return [*dict.fromkeys([*self.repos, *self.fix_in])]


class Blocks(Table):
    remind_after: Duration = Duration("30m")
    reminders: Annotated[int, msgspec.Meta(ge=0)] = 3


_Model = Annotated[str, msgspec.Meta(pattern=r"^((claude|codex)(:\S+)?|cmd:.+)$")]


class Decide(Table):
    enabled: bool = False
    models: list[_Model] = msgspec.field(default_factory=lambda: ["claude", "codex"])
    timeout: Duration = Duration("5m")

    def __post_init__(self) -> None:
        if len({*self.models}) != 2 or len(self.models) != 2:
            raise ValueError("models names two different ones")


class Hosts(Table):
    ssh: list[Annotated[str, msgspec.Meta(pattern=r"^\w[\w.@%-]*$")]] = []
    timeout: Duration = Duration("10s")
    etcd: list[
        Annotated[str, msgspec.Meta(pattern=r"^https?://([\w.-]+|\[[\w:]+\])(:\d{1,5})?/?$")]
    ] = []
    etcd_ca: str = ""
    etcd_cert: str = ""
    etcd_key: str = ""
    etcd_user: str = ""
    etcd_prefix: str = "fleettools/"
    lease: Duration = Duration("5m")


class Schedule(Table):
    manager: Literal["auto", "built-in", "off"] = "auto"


TABLES: dict[str, type[Table]] = {
    "session_cap": SessionCap,
    "pulse": Pulse,
    "restore": Restore,
    "alerts": Alerts,
    "keep_alive": KeepAlive,
    "cache": Cache,
    "ccswitch": Ccswitch,
    "boards": Boards,
    "doctrine": Doctrine,
    "controls": Controls,
    "tasks": Tasks,
    "supervise": Supervise,
    "queues": Queues,
    "github": Github,
    "blocks": Blocks,
    "decide": Decide,
    "hosts": Hosts,
    "schedule": Schedule,
}

T = TypeVar("T", bound=Table)


def path() -> str:
    return paths.home("fleet.toml")


def load(table: type[T]) -> T:
    """One table. A mistake in another table does not stop the tools that need only this one."""
    name = next(name for name, shape in TABLES.items() if shape is table)
    document = written()
    if astray := [key for key in table.__struct_fields__ if key in document]:
        raise CouldNotLook(f"{path()}: {astray[0]} belongs under the heading [{name}]")
    try:
        return _convert(document.get(name, {}), table)
    except msgspec.ValidationError as error:
        raise CouldNotLook(f"{path()}, table [{name}]: {error}") from error


def mentions(word: str) -> bool:
    """Saves loading the parser, where a setting is off by default and every call must ask."""
    return word.encode() in (files.read(path(), files.MOST_BY_HAND) or b"").lower()


def written() -> dict[str, Any]:
    if not (text := files.read_text(path(), files.MOST_BY_HAND)):
        return {}
    import tomllib

    try:
        return _plain_keys(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise CouldNotLook(f"{path()} is not valid TOML: {error}") from error


def names() -> list[str]:
    return [f"{name}.{key}" for name, table in TABLES.items() for key in table.__struct_fields__]


def get(dotted: str) -> object:
    name, key = _split(dotted)
    return getattr(load(TABLES[name]), key)


def parse(dotted: str, text: str) -> object:
    """The value that `text`, typed in a shell, means for this setting."""
    name, key = _split(dotted)
    try:
        shape = str(TABLES[name].__annotations__[key])
        listed = shape.startswith(("list[", "dict[")) and text.startswith(("[", "{"))
        value = getattr(_convert({key: _toml(text) if listed else text}, TABLES[name]), key)
    except ValueError as error:
        raise WrongUsage(f"{dotted} cannot be {text!r}: {str(error).split(' - at')[0]}") from error
    return msgspec.to_builtins(value, enc_hook=str)


def show(value: object) -> str:
    """A value as `parse` reads it."""
    return value if isinstance(value, str) else msgspec.json.encode(value, enc_hook=str).decode()


def put(dotted: str, value: object) -> None:
    """Change one setting and keep the rest of the file, comments included."""
    import tomlkit

    name, key = _split(dotted)
    with files.locked(paths.jobs("config", "lock")):
        if not isinstance(written().get(name, {}), dict):
            raise CouldNotLook(f"{path()}: {name} should be a table")
        document: Any = tomlkit.parse(files.read_text(path()) or "")
        name = _spelling(document, name)
        if name not in document:
            document[name] = tomlkit.table()
        document[name][_spelling(document[name], key)] = value
        files.replace(path(), tomlkit.dumps(document).encode())


def known(dotted: str) -> str:
    """The setting's name as `names` spells it."""
    if _plain(dotted) not in names():
        raise WrongUsage(f"there is no setting {dotted}; there are {', '.join(names())}")
    return _plain(dotted)


def _split(dotted: str) -> tuple[str, str]:
    name, _, key = known(dotted).partition(".")
    return name, key


def _toml(value: str) -> object:
    import tomllib

    with suppress(msgspec.DecodeError):  # as `show` writes it
        return msgspec.json.decode(value)
    return tomllib.loads(f"value = {value}")["value"]


def _is_list(table: type[Table], key: str) -> bool:
    return str(table.__annotations__.get(key)).startswith("list[")


def _convert(values: object, table: type[T]) -> T:
    if isinstance(values, dict):  # one item will do for a list of one
        lone = (k for k, v in values.items() if isinstance(v, str) and _is_list(table, k))
        values = values | {key: [values[key]] if values[key] else [] for key in lone}
    return msgspec.convert(values, table, strict=False, dec_hook=lambda kind, text: kind(str(text)))


def _plain(key: str) -> str:
    return key.lower().replace("-", "_")


def _plain_keys(table: dict[str, Any]) -> dict[str, Any]:
    """Of the tables and their settings. Keys below those are the person's own, such as paths."""
    return {
        _plain(name): {_plain(k): v for k, v in inner.items()} if isinstance(inner, dict) else inner
        for name, inner in table.items()
    }


def _spelling(table: dict[str, Any], key: str) -> str:
    return next((spelt for spelt in table if _plain(spelt) == key), key)
