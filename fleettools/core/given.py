"""Text that a caller hands over, as an argument or in a file."""

from __future__ import annotations

import os
from typing import BinaryIO

from fleettools.core import files
from fleettools.core.verdict import CouldNotLook, WrongUsage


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
