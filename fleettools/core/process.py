"""Processes. One is known by its pid and start time together, because pids are reused."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache

import msgspec

from fleettools.core import files
from fleettools.core.verdict import CouldNotLook

_TICKS, _PAGE = os.sysconf("SC_CLK_TCK"), os.sysconf("SC_PAGE_SIZE")


class Identity(msgspec.Struct, frozen=True):
    """What a record keeps of a process. It matches no other, even after a reboot."""

    pid: int
    start: str
    boot: str

    def alive(self) -> bool:
        process = find(self.pid)
        return process is not None and process.identity == self

    def signal(self, number: int) -> None:
        """Never reaches a later process with the same pid."""
        if self.alive():
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)


class Process(msgspec.Struct, frozen=True):
    pid: int
    parent: int
    start: str
    """The kernel's own mark of the start: clock ticks since boot on Linux."""
    started_at: float
    memory: int
    terminal: int
    """The device number of its controlling terminal, or 0."""
    suspended: bool

    @property
    def identity(self) -> Identity:
        return Identity(self.pid, self.start, boot())

    @property
    def birth_order(self) -> tuple[float, int]:
        """`started_at` cannot order two: it is worked out from two clocks, read a moment apart."""
        return float(self.start), self.pid


def from_proc(pid: int) -> Process | None:
    """Claude Code records the start in ticks, which psutil hides and a clock change cannot move."""
    try:
        opened = os.open(f"/proc/{pid}/stat", os.O_RDONLY)
        try:
            fields = os.read(opened, 1024).rpartition(b")")[2].split(maxsplit=22)
        finally:
            os.close(opened)
    except (FileNotFoundError, ProcessLookupError):
        if not os.path.exists("/proc/self"):
            raise CouldNotLook("/proc is not mounted, so no process can be seen") from None
        return None
    except OSError as error:
        raise CouldNotLook(f"cannot read process {pid}: {error.strerror}") from error
    if not fields or fields[0] in b"ZX":
        return None
    return Process(
        pid=pid,
        parent=int(fields[1]),
        start=fields[19].decode(),
        started_at=booted_at() + int(fields[19]) / _TICKS,
        memory=int(fields[21]) * _PAGE,
        terminal=int(fields[4]),
        suspended=fields[0] == b"T",
    )


def from_psutil(pid: int) -> Process | None:
    import psutil

    try:
        # Whatever is denied belongs to another user, and reads as None.
        facts = psutil.Process(pid).as_dict(["ppid", "create_time", "memory_info", "status"])
        if facts["status"] == psutil.STATUS_ZOMBIE:
            return None
        started_at = facts["create_time"] or time.time()
        return Process(
            pid=pid,
            parent=facts["ppid"] or 0,
            start=f"{started_at:.3f}",
            started_at=started_at,
            memory=facts["memory_info"].rss if facts["memory_info"] else 0,
            terminal=_terminal_of(pid),
            suspended=facts["status"] == psutil.STATUS_STOPPED,
        )
    except psutil.NoSuchProcess:
        return None


def _terminal_of(pid: int) -> int:
    """0 also for a terminal opened since the first call: psutil lists them only once."""
    import psutil

    with suppress(psutil.AccessDenied, OSError):
        if name := psutil.Process(pid).terminal():
            return os.stat(name).st_rdev
    return 0


if sys.platform == "linux":
    find = from_proc

    @cache
    def boot() -> str:
        with open("/proc/sys/kernel/random/boot_id") as file:
            return file.read().strip()

    def booted_at() -> float:
        return time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)

    def _pids() -> Iterable[int]:
        return map(int, filter(str.isdigit, os.listdir("/proc")))

    def variables(pid: int) -> Callable[[str], str | None]:
        """Looks names up in a process's environment, which is empty if it cannot be read."""
        block = b"\0"
        with suppress(CouldNotLook):
            block += files.read(f"/proc/{pid}/environ") or b""

        def value(name: str) -> str | None:
            _, found, rest = block.partition(f"\0{name}=".encode())
            return os.fsdecode(rest.partition(b"\0")[0]) if found else None

        return value

else:
    import psutil

    find = from_psutil
    booted_at = psutil.boot_time
    _pids = psutil.pids

    def boot() -> str:
        return ""  # the start is a date here, which no later boot repeats

    def variables(pid: int) -> Callable[[str], str | None]:
        found: dict[str, str] = {}
        with suppress(psutil.Error):
            found = psutil.Process(pid).environ()
        return found.get


def variable(pid: int, name: str) -> str | None:
    return variables(pid)(name)


def namespace() -> str:
    """Processes in another may be out of sight. Only Linux has several."""
    return os.readlink("/proc/self/ns/pid") if sys.platform == "linux" else "the only one"


def me() -> Process:
    process = find(os.getpid())
    assert process
    return process


def arguments(pid: int) -> list[str]:
    import psutil

    try:
        return psutil.Process(pid).cmdline()
    except psutil.Error as error:
        raise CouldNotLook(f"cannot read the command line of process {pid}") from error


def environment(pid: int) -> dict[str, str]:
    import psutil

    try:
        return psutil.Process(pid).environ()
    except psutil.Error as error:
        raise CouldNotLook(f"cannot read the environment of process {pid}") from error


def open_files(pid: int) -> list[str]:
    import psutil

    try:
        return [each.path for each in psutil.Process(pid).open_files()]
    except psutil.NoSuchProcess:
        return []
    except psutil.Error as error:
        raise CouldNotLook(f"cannot list the files of process {pid}") from error


def name(pid: int) -> str:
    import psutil

    try:
        return psutil.Process(pid).name()
    except psutil.Error as error:
        raise CouldNotLook(f"cannot read the name of process {pid}") from error


def ancestors(process: Process) -> Iterator[Process]:
    while process.parent and (parent := find(process.parent)):
        yield parent
        process = parent


def everything() -> list[Process]:
    found = []
    for pid in _pids():
        with suppress(CouldNotLook):  # hidden from us, so not ours
            if process := find(pid):
                found.append(process)
    return found


def families(
    heads: Iterable[Process], among: list[Process] | None = None
) -> dict[int, list[Process]]:
    """Each head with its descendants, by the head's pid. No process is in two families."""
    result = {head.pid: [head] for head in heads}
    children: dict[int, list[Process]] = {}
    for process in among or everything():
        if process.pid not in result:
            children.setdefault(process.parent, []).append(process)
    for family in result.values():
        for member in family:  # the list grows as it is walked
            family.extend(children.pop(member.pid, ()))
    return result


def end(doomed: Sequence[Identity], *, patience: float, asking_with: int = 15) -> None:
    """Ask them to end, by default with SIGTERM, and after `patience` seconds insist."""
    import signal

    from fleettools.core import clock

    for sent, seconds in ((asking_with, patience), (signal.SIGKILL, 10)):
        for each in doomed:
            each.signal(sent)
        if not all(any(each.alive() for each in doomed) for _ in clock.ticks(seconds)):
            return
    left = ", ".join(str(each.pid) for each in doomed if each.alive())
    raise CouldNotLook(f"these processes do not end: {left}")
