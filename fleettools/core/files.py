"""Reading, replacing and locking files. A missing file is None; an unreadable one is an error."""

from __future__ import annotations

import fcntl
import os
import time
from _thread import LockType, allocate_lock
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from fleettools.core.verdict import CouldNotLook

LOCK_TIMEOUT = 30.0
MOST_BYTES = 2**28
MOST_BY_HAND = 2**20
"""The most bytes in a file that a person writes."""
_LINES: dict[str, LockType] = {}


@contextmanager
def trying(verb: str, path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CouldNotLook(f"cannot {verb} {path}: {error.strerror or error}") from error


def read(path: str, most: int = MOST_BYTES) -> bytes | None:
    """One look reads thousands of small files, and `open` would double its time."""
    try:
        opened, blocks, size = os.open(path, os.O_RDONLY), [], 0
        try:
            while block := os.read(opened, 2**16):
                blocks.append(block)
                if (size := size + len(block)) > most:
                    raise CouldNotLook(f"{path} is over its limit of {most:,} bytes")
        finally:
            os.close(opened)
    except FileNotFoundError:
        return None
    except OSError:
        with trying("read", path):
            raise
    return b"".join(blocks)


def read_text(path: str, most: int = MOST_BYTES) -> str | None:
    content = read(path, most)
    return None if content is None else decode(content, path)


def decode(content: bytes, source: str) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise CouldNotLook(f"{source} is not UTF-8 text (byte {error.start})") from error


def names(folder: str) -> list[str]:
    with trying("list", folder), suppress(FileNotFoundError):
        return os.listdir(folder)
    return []


def make_folder(folder: str) -> None:
    """Like `os.makedirs`, except that the parents it makes are private too."""
    if not os.path.isdir(folder):
        make_folder(os.path.dirname(folder))
        with trying("create", folder), suppress(FileExistsError):
            os.mkdir(folder, 0o700)


def replace(path: str, content: bytes, *, durable: bool = True) -> None:
    """Replace a file whole, through any link, keeping its mode. A new file is private."""
    target = os.path.realpath(path)
    folder, name = os.path.split(target)
    staged = os.path.join(folder, f".{name}.{os.urandom(4).hex()}.tmp")
    make_folder(folder)
    with trying("write", path):
        try:
            with open(staged, "xb", opener=private) as file:
                with suppress(FileNotFoundError):
                    os.fchmod(file.fileno(), os.stat(target).st_mode & 0o7777)
                file.write(content)
                file.flush()
                if durable:
                    os.fsync(file.fileno())
            os.replace(staged, target)
        except BaseException:
            remove(staged)
            raise


def link(path: str, target: str) -> None:
    """Make a symbolic link or retarget it, in one step."""
    make_folder(os.path.dirname(path))
    with trying("link", path):
        remove(staged := f"{path}.new")
        os.symlink(target, staged)
        os.replace(staged, path)


@contextmanager
def scratch() -> Iterator[str]:
    """A private folder, for as long as the block runs."""
    import tempfile

    with trying("write", "a temporary folder"):
        folder = tempfile.TemporaryDirectory(prefix="fleet-")
    with folder as path:
        yield path


def sync_folder(folder: str) -> None:
    """Make a rename in it survive a power cut."""
    with trying("write", folder):
        opened = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(opened)
        finally:
            os.close(opened)


def private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def remove(path: str) -> None:
    with trying("remove", path), suppress(FileNotFoundError):
        os.unlink(path)


def touch(path: str) -> None:
    """Make an empty marker file."""
    make_folder(os.path.dirname(path))
    with trying("create", path), open(path, "wb", opener=private):
        pass


def written_since(path: str, moment: float) -> bool:
    """True also when that cannot be told, so that the file is neither passed over nor removed."""
    try:
        return os.lstat(path).st_mtime >= moment
    except OSError:
        return True


def prune(folder: str, older_than: float) -> None:
    oldest = time.time() - older_than
    for name in names(folder):
        if not written_since(path := f"{folder}/{name}", oldest):
            with suppress(OSError):
                os.unlink(path)


class Held(CouldNotLook):
    """Another process has the lock."""


def try_lock(path: str) -> int | None:
    """A descriptor that holds the file's kernel lock until it is closed; None if that is taken."""
    make_folder(os.path.dirname(path))
    with trying("lock", path):
        held = private(path, os.O_RDWR | os.O_CREAT)
        try:
            fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            os.close(held)
            if isinstance(error, BlockingIOError):
                return None
            raise
    return held


@contextmanager
def folder_lock(path: str, timeout: float = 15.0, stale_after: float = 60.0) -> Iterator[None]:
    """Claude Code's own kind of lock: a folder, which counts as abandoned once it is old."""
    deadline = time.monotonic() + timeout
    with trying("lock", path):
        while True:
            with suppress(FileExistsError):
                os.mkdir(path)
                break
            with suppress(FileNotFoundError):
                if time.time() - os.path.getmtime(path) > stale_after:
                    os.rmdir(path)
            if time.monotonic() > deadline:
                raise CouldNotLook(f"Claude Code has held {path} for {timeout:g}s")
            time.sleep(0.02)
    try:
        yield
    finally:
        with suppress(OSError):
            os.rmdir(path)


@contextmanager
def locked(path: str, timeout: float = LOCK_TIMEOUT) -> Iterator[None]:
    """Hold a kernel lock, which ends with its holder. The file stays: removing it lets two in."""
    too_long = Held(f"another process has held {path} for {timeout:g}s")
    # A process's own threads stand in line. Hundreds of them polling would starve the holder.
    if not (line := _LINES.setdefault(path, allocate_lock())).acquire(timeout=timeout):
        raise too_long
    with ExitStack() as release:
        release.callback(line.release)
        if (held := try_lock(path)) is not None:
            release.callback(os.close, held)
        else:
            import filelock  # only for waiting: loading it would be a third of a hook's time

            lock = filelock.FileLock(path, timeout=timeout, mode=0o600, poll_interval=0.01)
            with trying("lock", path):
                try:
                    release.enter_context(lock)
                except filelock.Timeout as error:
                    raise too_long from error
        yield
