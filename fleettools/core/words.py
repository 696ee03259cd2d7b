"""Values as a person reads and writes them."""

import os
import re
import time

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_LONGEST = 100_000 * _SECONDS["d"]
_CONTROLS = {code: "\ufffd" for code in (*range(32), *range(127, 160)) if chr(code) not in "\t\n"}


def parse_duration(text: str) -> float:
    """Seconds in `90s`, `20m`, `48h`, `7d` or `1h30m`."""
    part = r"(\d+(?:\.\d+)?) ?([dhms]) ?"
    written = text.strip().lower()
    if not re.fullmatch(f"(?:{part})+", written):
        raise ValueError(f"{text!r} is not a duration such as 90s, 20m or 48h")
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(part, written))
    if seconds > _LONGEST:
        raise ValueError(f"{text!r} is too long: a duration is {duration(_LONGEST)} at most")
    return seconds


def duration(seconds: float) -> str:
    """In the largest unit that fits twice: 90s, 5m, 47h, 3d."""
    unit = next((unit for unit, size in _SECONDS.items() if seconds >= 2 * size), "s")
    return f"{max(0, int(seconds / _SECONDS[unit]))}{unit}"


def moment(epoch: float) -> str:
    near = abs(epoch - time.time()) < 6 * 86400
    try:
        return time.strftime("%a %H:%M" if near else "%Y-%m-%d %H:%M", time.localtime(epoch))
    except (OverflowError, OSError, ValueError):
        return "an impossible time"


def size(byte_count: float) -> str:
    megabytes = byte_count / 2**20
    return f"{megabytes:.0f} MB" if megabytes < 1000 else f"{megabytes / 1024:.1f} GB"


def context(tokens: int | None, window: int | None) -> str:
    if tokens is None:
        return "?"
    used = f"{tokens / 1000:.0f}k" if tokens >= 1000 else str(tokens)
    return f"{used} {tokens / window:.0%}" if window else used


def count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def short_path(path: str) -> str:
    user = os.path.expanduser("~")
    return "~" + path.removeprefix(user) if f"{path}/".startswith(f"{user}/") else path


def printable(text: str) -> str:
    """Text from a session, with nothing left in it that a terminal would obey."""
    return text.replace("\r\n", "\n").translate(_CONTROLS)


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def question_in(answer: str) -> str | None:
    """The question on which an answer ends, if it does."""
    last_line = answer.strip().rpartition("\n")[2]
    return one_line(last_line)[-300:] if re.search(r"[?\uff1f][\s*_`\"')]*$", last_line) else None


def digest(*parts: object) -> str:
    """A short name for a file, the same for the same parts."""
    from hashlib import sha256

    return sha256(ascii(parts).encode()).hexdigest()[:16]


def matches(text: str, globs: list[str]) -> bool:
    """Case is ignored, and `*` also matches `/`."""
    from fnmatch import fnmatchcase

    return any(fnmatchcase(text.lower(), glob.lower()) for glob in globs)


def some(names: list[str], most: int = 10) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return one_line(", ".join(names[:most]) + more)
