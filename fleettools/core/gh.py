"""The one door to GitHub. It goes through `gh`, so the person's login is used and we hold none.

Every reading is conditional: an answer that has not changed costs nothing of the hourly allowance.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar
from urllib.parse import urlencode

import msgspec

from fleettools.core import files, paths, programs, store, words
from fleettools.core.github_names import host
from fleettools.core.verdict import CouldNotLook

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

T = TypeVar("T")

TIMEOUT = 30.0
AT_ONCE = 6
PAGE = 100
MOST_PAGES = 100
_VERSION = "--header=X-GitHub-Api-Version: 2022-11-28"
_FOR_A_TERMINAL = ("GH_FORCE_TTY", "CLICOLOR_FORCE", "GH_DEBUG", "DEBUG")
_QUIET = {"GH_NO_UPDATE_NOTIFIER": "1", "GH_TELEMETRY": "0", "NO_COLOR": "1"}


class Rejected(CouldNotLook):
    """GitHub answered, and with an error."""

    status: int


class RateLimited(CouldNotLook):
    """Every other request would meet the same."""


class _Reply(NamedTuple):
    status: int
    headers: dict[str, str]
    body: str


class _Page(store.Record):
    etag: str
    has_next: bool
    body: str


class _Error(msgspec.Struct):
    message: str = ""


def pool() -> ThreadPoolExecutor:
    """For readings that need not wait for each other. Each is a process and a round trip."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(AT_ONCE)


def get(path: str, shape: type[T], **query: object) -> T:
    return store.parse(_read(path, query).body, shape, f"GitHub's {path}")


def each(
    path: str, shape: type[T], under: str = "", at_once: int = 1, /, **query: object
) -> Iterator[T]:
    """A list's items, each page read when it is reached. `under` is its key in a counted list.

    With `at_once`, so many pages after the first are read together. An item can then be missed.
    """
    listing: Any = list[shape]  # type: ignore[valid-type]
    whole = (
        msgspec.defstruct("List", [(under, listing), ("total_count", int)]) if under else listing
    )
    seen, ahead = 0, dict[int, _Page]()

    def read(number: int) -> _Page:
        return _read(path, query | {"per_page": PAGE, "page": number})

    for number in count(1):
        if number > MOST_PAGES:
            raise CouldNotLook(f"GitHub's {path} has over {MOST_PAGES * PAGE:,} entries")
        if number == 2 and at_once > 1:
            with pool() as readers:
                ahead = dict(enumerate(readers.map(read, range(2, 2 + at_once)), 2))
        page = ahead.pop(number, None) or read(number)
        found: Any = store.parse(page.body, whole, f"GitHub's {path}")
        yield from (items := getattr(found, under) if under else found)
        seen += len(items)
        # A full page may be unchanged, and so keep its old links, though another now follows it.
        if not items or not (page.has_next or len(items) == PAGE):
            break
    if under and seen < found.total_count:
        raise CouldNotLook(f"GitHub cut off {path}: it gave {seen} of {found.total_count}")


def text(path: str) -> str:
    """Such as a log, which has colours in it."""
    return _call(path, *_with_escapes()).body


@cache
def _with_escapes() -> list[str]:
    """A recent gh prints them only when told to, and an older one knows no such option."""
    option = "--allow-escape-sequences"
    return [option] if option in programs.run("gh", "api", "--help", timeout=TIMEOUT) else []


def put(path: str, shape: type[T], **body: str) -> T:
    said = _call(path, "--method=PUT", *(f"--raw-field={k}={v}" for k, v in body.items()))
    return store.parse(said.body, shape, f"GitHub's {path}")


def _read(path: str, query: dict[str, object]) -> _Page:
    address = f"{path}?{urlencode(query)}" if query else path
    folder, known = paths.jobs("github", "cache"), None
    kept_at = f"{folder}/{words.digest(host(), address)}"
    with suppress(CouldNotLook):  # the cache only saves allowance
        known = store.load(kept_at, _Page)
    reply = _call(address, *([f"--header=If-None-Match: {known.etag}"] if known else []))
    if known and reply.status == 304:
        return known
    has_next = 'rel="next"' in reply.headers.get("link", "")
    page = _Page(reply.headers.get("etag", ""), has_next, reply.body)
    with suppress(CouldNotLook):
        if not known and kept_at.endswith("0"):  # one new address in sixteen pays for the tidying
            files.prune(folder, 2 * 86400)
        if page.etag:
            files.replace(kept_at, msgspec.json.encode(page), durable=False)
    return page


def _call(address: str, *options: str) -> _Reply:
    env = {name: value for name, value in os.environ.items() if name not in _FOR_A_TERMINAL}
    command = ("gh", "api", "--include", f"--hostname={host()}", _VERSION, *options, address)
    try:
        return _reply(programs.run(*command, timeout=TIMEOUT, env=env | _QUIET))
    except programs.Failed as failure:  # as it does on a 304 too
        if not failure.output.startswith("HTTP/") or (reply := _reply(failure.output)).status < 300:
            raise
    if reply.status == 304:
        return reply
    raise _error(reply, address.partition("?")[0])


def _reply(output: str) -> _Reply:
    head, _, body = output.partition("\r\n\r\n")
    status, *lines = head.splitlines() or [""]
    if not (code := status.partition(" ")[2][:3]).isdecimal():
        raise CouldNotLook(f"cannot understand gh's answer: {output[:80]!r}")
    pairs = (line.partition(": ") for line in lines)
    return _Reply(int(code), {name.lower(): value for name, _, value in pairs}, body)


def _error(reply: _Reply, path: str) -> CouldNotLook:
    message = ""
    with suppress(CouldNotLook):
        message = words.one_line(store.parse(reply.body, _Error, path).message)[:300]
    if reply.status == 429 or (reply.status == 403 and "rate limit" in message.lower()):
        spent = reply.headers.get("x-ratelimit-remaining") == "0"
        reset = reply.headers.get("x-ratelimit-reset", "") if spent else ""
        until = f" until {words.moment(int(reset))}" if reset.isdecimal() else ""
        return RateLimited(f"GitHub's rate limit is reached{until}")
    advice = {
        401: "; run gh auth login",
        404: "; either it is not there, or gh's login may not see it",
    }
    error = Rejected(
        f"GitHub says {reply.status} to {path}: {message}{advice.get(reply.status, '')}"
    )
    error.status = reply.status
    return error
