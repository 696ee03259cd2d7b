"""What a soak did and saw. Every time in it is by the machine's own clock, which never jumps."""

from __future__ import annotations

import os
import threading
from collections import Counter
from enum import StrEnum

import msgspec

OK = "ok"
"""The outcome of an action that took effect, and of a fault that struck."""

QUEUE = "msg --queue"
KILLED = -9
HUNG = -1
"""In place of an exit code, for a tool that never ended."""


class Promise(StrEnum):
    """How often a message must arrive, going by the exit code that its sender got."""

    ONCE = "once"
    NEVER = "never"
    AT_MOST_ONCE = "at most once"


def new_mark() -> str:
    """Letters alone, since a digit that fell into a dialog would answer it."""
    return "mark" + os.urandom(6).hex().translate(str.maketrans("0123456789", "mnopqrstuv"))


MARK = r"mark[a-v]{12}"


class Message(msgspec.Struct):
    way: str
    sid: str | None
    """None for a goal, until its start has said which session has it."""
    began: float
    ended: float = float("inf")
    promise: Promise = Promise.AT_MOST_ONCE
    mark: str = msgspec.field(default_factory=new_mark)


class Draft(msgspec.Struct):
    """Words that the person typed on an empty input line, and saw there."""

    pid: int
    mark: str
    text: str
    typed_at: float
    last_shown: str
    erased: bool = False
    disturbed: bool = False
    """Other keys showed in it, if only until the tool that sent them took them back."""


class Life(msgspec.Struct):
    """One process of a session. It surely ran from `born` until `seen`."""

    pid: int
    sid: str
    slug: str
    resumed: bool
    born: float
    seen: float
    present: float
    """When it was last seen before it began to leave, by taking itself off Claude Code's roster."""
    gone: float | None = None
    unchecked: bool = False
    """Its start logged that it could not look at the cap."""


class Grant(msgspec.Struct):
    """A session's shell was told that a slug is its own."""

    slug: str
    sid: str
    at: float


class Recall(msgspec.Struct):
    """A conversation was resumed at the end, and spoken to."""

    at: float = 0
    marks: dict[str, int] = {}
    """How often each stood in the history that the model was then sent."""
    problem: str | None = None


class Call(msgspec.Struct):
    began: float
    ended: float
    command: list[str]
    exit: int
    stdout: str
    stderr: str

    @property
    def said(self) -> str:
        return (self.stdout + self.stderr).strip()


class Project(msgspec.Struct):
    wakes: dict[str, bool] = {}
    """The words of each answer and review, and whether a tool promised to tell of it."""
    excused: list[str] = []
    """Those that still wait in the mail, or whose task was closed and had left."""
    merges: dict[str, tuple[bool, bool]] = {}
    """Whether each pull request had the evidence, and whether it was merged."""
    written: list[str] = []
    on_the_board: list[str] = []
    announced: list[str] = []
    runs: dict[str, int] = {}


class Ledger(msgspec.Struct):
    cap: int
    calls: list[Call] = []
    faults: list[tuple[float, str]] = []
    tmux_deaths: list[tuple[float, float]] = []
    """Each lies between these two times."""
    messages: list[Message] = []
    overdue: list[str] = []
    """The marks of those that had still not come when the wait for them was given up."""
    drafts: list[Draft] = []
    limit_dialogs: list[str] = []
    """The conversations in which the person had to close one."""
    screens: dict[int, str] = {}
    """By pid, the last that the person saw with no input line."""
    lives: list[Life] = []
    grants: list[Grant] = []
    recalls: dict[str, Recall] = {}
    project: Project = msgspec.field(default_factory=Project)
    calm_at: float = float("inf")
    """When the work and the faults stopped."""


class Tally:
    """How often each thing that was tried had each outcome."""

    def __init__(self) -> None:
        self._counts: dict[str, Counter[str]] = {}
        self._lock = threading.Lock()

    def add(self, name: str, outcome: str) -> None:
        with self._lock:
            self._counts.setdefault(name, Counter())[outcome] += 1

    def of(self, name: str) -> dict[str, int]:
        with self._lock:
            return dict(self._counts.get(name, Counter()).most_common())
