"""What a person has been told and is still to be told. The rules are here, and nothing is sent."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import msgspec

from fleettools.core import store, words

DAY = 86400
MOST_KEPT = 200
CALM = 600
"""Seconds for which a fall must last to be believed."""


class Line(msgspec.Struct, frozen=True):
    text: str
    quote: str = ""
    """Words from a prompt or a pane. They leave the machine only if the person allows it."""

    def shown(self, *, whole: bool = True) -> str:
        return f"{self.text} ({self.quote})" if whole and self.quote else self.text


class Finding(msgspec.Struct, frozen=True):
    """Something that is wrong now. Its incident lasts for as long as its key is reported."""

    key: str
    line: Line | None
    """None keeps an incident open if there is one, and opens none."""
    level: int = 0
    """A rise is news even when the incident has been told."""
    after: float = 0
    """Seconds for which it must last before it is told."""
    again: float | None = None
    """Seconds after which it is told a second and last time."""


class Incident(msgspec.Struct):
    line: Line
    opened_at: float
    told_at: float | None = None
    told_level: int = 0
    reminded: bool = False
    seen_at: float = 0
    """When it was last found at the level that was told, or at all before it is told."""


class Notice(msgspec.Struct):
    """Something that happened, and so has no all-clear."""

    line: Line
    at: float

    def shown(self, now: float) -> str:
        return f"{words.duration(now - self.at)} ago: {self.line.shown()}"


class Letter(msgspec.Struct):
    number: int
    at: float
    lines: list[Line]
    sent_to: list[str] = []
    """A digest of each URL that has taken it."""


class Ledger(store.Record):
    incidents: dict[str, dict[str, Incident]] = {}
    """By source, then by key."""
    notices: list[Notice] = []
    outbox: list[Letter] = []
    letters: int = 0
    all_clear_at: float | None = None

    def report(self, found: Mapping[str, Iterable[Finding]], now: float) -> list[Line]:
        """Take all that each of these sources finds. Returns the news, queued as one letter."""
        news = [line for s, findings in found.items() for line in self._take(s, findings, now)]
        return self._queue(news, now)

    def notify(self, lines: Iterable[Line], now: float, unless_within: float) -> list[Line]:
        recent = {notice.line for notice in self.notices if now - notice.at < unless_within}
        news = [line for line in lines if line not in recent]
        kept = [notice for notice in self.notices if now - notice.at < DAY]
        self.notices = [*kept, *(Notice(line, now) for line in news)][-MOST_KEPT:]
        return self._queue(news, now)

    def all_clear(self, line: Line, now: float) -> None:
        """At most once a day, and only while nothing is open."""
        self.all_clear_at = self.all_clear_at or now
        if now - self.all_clear_at >= DAY and not self.incidents:
            self.all_clear_at = now
            self._queue([line], now)

    def standing(self, now: float) -> list[Notice]:
        """Open incidents that have been told, the gravest first; then the last day's notices."""
        told = [i for each in self.incidents.values() for i in each.values() if i.told_at]
        told.sort(key=lambda incident: -incident.told_level)
        fresh = [notice for notice in reversed(self.notices) if now - notice.at < DAY]
        return [*(Notice(incident.line, incident.told_at or now) for incident in told), *fresh]

    def _take(self, source: str, findings: Iterable[Finding], now: float) -> list[Line]:
        before, still = self.incidents.pop(source, {}), {}
        news = []
        for finding in {finding.key: finding for finding in findings}.values():
            incident = before.pop(finding.key, None)
            if finding.line:
                incident = incident or Incident(finding.line, now)
                incident.line = finding.line
                if (prefix := _due(incident, finding, now)) is not None:
                    news.append(Line(prefix + finding.line.text, finding.line.quote))
            if incident:
                still[finding.key] = incident
        # One good reading does not restart the wait of something that hovers at its threshold.
        still |= {k: i for k, i in before.items() if not i.told_at and now - i.seen_at < CALM / 2}
        if still:
            self.incidents[source] = still
        # What follows the first semicolon is the remedy, which nobody needs any more.
        over = (incident.line for incident in before.values() if incident.told_at)
        return news + [Line(f"Cleared: {line.text.partition(';')[0]}", line.quote) for line in over]

    def _queue(self, lines: list[Line], now: float) -> list[Line]:
        if lines:
            self.letters += 1
            self.outbox = [*self.outbox, Letter(self.letters, now, lines)][-MOST_KEPT:]
        return lines


def _due(incident: Incident, finding: Finding, now: float) -> str | None:
    """The words to put before the incident's line if it is to be told now, which is noted."""
    if finding.level >= incident.told_level:
        incident.seen_at = now
    elif now - incident.seen_at >= CALM:  # so that another rise is news again
        incident.told_level, incident.seen_at = finding.level, now
        return "Eased: "
    if incident.told_at is None or finding.level > incident.told_level:
        if now - incident.opened_at < finding.after:
            return None
        incident.told_at, incident.told_level = now, finding.level
        return ""
    if finding.again and not incident.reminded and now - incident.told_at >= finding.again:
        incident.reminded = True
        return "Still: "
    return None
