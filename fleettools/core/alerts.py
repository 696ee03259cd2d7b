"""The one path by which any tool tells a person. An alert is on disk before it is sent."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager

from fleettools.core import channels, files, paths, scrub, settings, store, words
from fleettools.core.incidents import Finding, Ledger, Letter, Line
from fleettools.core.log import log
from fleettools.core.verdict import CouldNotLook

MOST_CHARACTERS = 1000
MOST_LINES = 30


def line(text: str, quote: str = "") -> Line:
    """Write the remedy, if there is one, after a semicolon."""
    text, quote = (words.one_line(scrub.redact(part)) for part in (text, quote))
    return Line(text[:MOST_CHARACTERS], quote[:200])


def report(found: Mapping[str, Iterable[Finding]]) -> list[Line]:
    """Give all that each source finds now; leave out one that could not look. Then `send`."""
    with _editing() as ledger:
        return _logged(ledger.report(found, time.time()))


def notify(*lines: Line, unless_within: float = 3600) -> list[Line]:
    """Tell of something that happened, unless that was just told. Returns the news. Then `send`."""
    with _editing() as ledger:
        return _logged(ledger.notify(lines, time.time(), unless_within))


def all_clear(text: str) -> None:
    with _editing() as ledger:
        ledger.all_clear(line(text), time.time())


def dismiss() -> None:
    with _editing() as ledger:
        ledger.notices = []


def read() -> Ledger:
    return store.load(_path(), Ledger) or Ledger()


def send() -> list[str]:
    """Send what is queued, in order. Returns what went wrong; that mail waits for the next call."""
    try:
        if not read().outbox:
            return []
        wanted = settings.load(settings.Alerts)
        with files.locked(paths.jobs("alerts", "sending.lock")):
            problems = _send(wanted)
    except CouldNotLook as error:
        problems = [str(error)]
    for problem in problems:
        log("alerts", f"NOT SENT {problem}")
    return [f"{problem}; the alert is kept, and will be tried again" for problem in problems]


def _send(wanted: settings.Alerts) -> list[str]:
    import hashlib

    title = f"fleet on {os.uname().nodename}"
    urls = {hashlib.sha256(url.encode()).hexdigest()[:12]: url for url in wanted.urls}
    failed: dict[str, str] = {}
    for letter in read().outbox:
        if not urls:
            channels.desktop(title, _body(letter, whole=True))
        body = scrub.redact(_body(letter, whole=wanted.include_text), wanted.urls)
        for digest, url in urls.items():
            if digest not in letter.sent_to and digest not in failed:
                try:
                    channels.send(url, title, body)
                except CouldNotLook as error:
                    failed[digest] = str(error)
                else:
                    letter.sent_to.append(digest)
        with _editing() as ledger:
            left = [letter] if urls.keys() - set(letter.sent_to) else []
            others = [each for each in ledger.outbox if each.number != letter.number]
            ledger.outbox = sorted(others + left, key=lambda each: each.number)
    return list(failed.values())


def _body(letter: Letter, *, whole: bool) -> str:
    lines = [each.shown(whole=whole) for each in letter.lines[:MOST_LINES]]
    if len(letter.lines) > MOST_LINES:
        lines.append(f"and {len(letter.lines) - MOST_LINES} more; see fleet alert")
    if time.time() - letter.at > 600:
        lines.append(f"This is late: it is from {words.moment(letter.at)}.")
    return "\n".join(lines)


def _logged(news: list[Line]) -> list[Line]:
    for each in news:
        log("alerts", each.text)
    return news


def _editing() -> AbstractContextManager[Ledger]:
    return store.editing(_path(), Ledger, expendable=True)


def _path() -> str:
    return paths.jobs("alerts", "ledger.json")
