"""Text that a caller hands over, as an argument or in a file."""

from __future__ import annotations

import os
from typing import BinaryIO

from fleettools.core import files, programs
from fleettools.core.verdict import CouldNotLook, WrongUsage


def shell_line(source: str, what: str) -> str:
    """One that could never run would be a silent stall."""
    line = text(source, what, 100_000)
    try:
        programs.run("/bin/sh", "-n", "-c", line, timeout=10)
    except programs.Failed as error:
        raise WrongUsage(f"{what} is not a command: {error}") from error
    return line


def folder(written: str) -> str:
    """`~` is still there in one that came from another machine."""
    if not os.path.isdir(path := os.path.realpath(os.path.expanduser(written))):
        raise WrongUsage(f"{written} is no directory on {os.uname().nodename}")
    return path


def prompt(argument: str | None, file: BinaryIO | None, what: str) -> str | None:
    """A session's first words. Linux takes no single argument longer than 128 KiB."""
    if argument is not None and file:
        raise WrongUsage(f"give {what} as text or in a file, not both")
    if (source := file or argument) is None:
        return None
    return text(source, what, 120_000).replace("\r\n", "\n").replace("\r", "\n").strip("\n")


def text(source: str | BinaryIO, what: str, most_bytes: int) -> str:
    raw = os.fsencode(source) if isinstance(source, str) else source.read(most_bytes + 1)
    if len(raw) > most_bytes:
        raise WrongUsage(f"{what} is over {most_bytes:,} bytes; name a file in it instead")
    try:
        decoded = files.decode(raw, what)
    except CouldNotLook as error:
        raise WrongUsage(str(error)) from error
    if "\0" in decoded:
        raise WrongUsage(f"{what} has a NUL byte; it should be UTF-8 text")
    if not decoded.strip():
        raise WrongUsage(f"{what} is empty")
    return decoded
