"""One repository's turn in a sweep: its incident, its claim, its fixer, and what is told."""

from __future__ import annotations

import time
from contextlib import suppress

from fleettools.core import alerts, clock, freeze, settings, words
from fleettools.core.incidents import Finding
from fleettools.core.log import log
from fleettools.core.verdict import CouldNotLook, Refused, TurnedAway
from fleettools.github.red_main import colour, fixer, record
from fleettools.github.red_main.colour import Colour
from fleettools.github.red_main.record import TOOL, Incident, Standing
from fleettools.records import task as tasks
from fleettools.records.lease import Lease, Taken

MOST_ATTEMPTS = 2
BACK_OFF = 300
LEFT_OVER = 600
"""Seconds by which a task must be older than an incident to be told of it."""
STARTING_FOR = 180
"""Seconds for which a claim may name a task that is not there yet."""
ORPHANED_AFTER = 1800
"""Seconds for which a task may have no session. The supervisor resumes one long before."""


def standing(repo: str, seen: Colour, incident: Incident | None) -> Standing:
    if not incident:
        return Standing(state="green", why=f"push on {seen.sha} of {seen.branch}", sha=seen.sha)
    slug, owned, failing = (
        None,
        "who is fixing it is not known",
        words.some([red.file for red in seen.reds]),
    )
    with suppress(CouldNotLook):
        owned = f"{slug} is fixing it" if (slug := record.owner(repo)) else "nobody is fixing it"
    age = words.duration(time.time() - incident.opened_at)
    return Standing(
        state="red",
        why=f"push on {seen.sha} of {seen.branch} fails {failing}, for {age}; {owned}",
        sha=seen.sha,
        since=incident.opened_at,
        owner=slug,
        owner_sid=fixer.look(slug).sid if slug else None,
    )


class Turn:
    """Call its methods with the repository's lock held."""

    def __init__(self, repo: str, rules: settings.Github) -> None:
        self.repo, self.rules = repo, rules
        self.findings: list[Finding] = []
        self.problems: list[str] = []

    def observe(self) -> tuple[Colour, Incident | None]:
        """Open, keep or close its incident."""
        earlier = None
        with suppress(CouldNotLook):  # a red is told even with etcd away
            earlier = record.held(
                self.repo
            )  # one that is made while we look may be for a later red
        seen = colour.read(self.repo, before := record.incident(self.repo))
        if not (incident := seen.applied_to(before)):
            if before:
                lasted = f"after {before.sha[:7]}, at {seen.sha[:7]}"
                alerts.notify(alerts.line(f"{self.repo} is green again, {lasted}"))
            record.release(earlier)
        record.save(self.repo, incident)
        return seen, incident

    def take(self) -> Standing:
        seen, incident = self.observe()
        if incident:
            try:
                self._see_to(incident, seen)
            except CouldNotLook as error:
                self.problems.append(str(error))
                self._trouble("fixer", f"its fixer cannot be seen to: {error}", after=BACK_OFF)
            record.save(self.repo, incident)
        return standing(self.repo, seen, incident)

    def claim(self, incident: Incident, slug: str) -> None:
        incident.claimed_at = incident.owner_seen_at = time.time()
        record.save(self.repo, incident)
        record.claim(self.repo, slug)
        log(TOOL, f"CLAIMED {self.repo} for {slug}")

    def release(self, incident: Incident | None, held: Lease | None, why: str) -> None:
        slug = str(held and held.holder)
        if incident:
            incident.released.append(slug)
            incident.released_at = time.time()
            record.save(self.repo, incident)
        record.release(held)
        log(TOOL, f"RELEASED {self.repo} from {slug}: {why}")

    def _see_to(self, incident: Incident, seen: Colour) -> None:
        if (held := record.held(self.repo)) and (why := self._lapse(incident, held)):
            self.release(incident, held, why)
        if not record.held(self.repo):
            with suppress(Taken):  # by another machine, in the same instant
                self._appoint(incident, seen)
        if not (held := record.held(self.repo)) or held.is_foreign:
            return
        found = fixer.look(slug := str(held.holder))
        if found.sid:
            self._announce(incident, slug, f"{slug} is fixing it; see fleet attach {slug}")
        if found.is_parked:
            self._trouble("parked", f"its fixer is parked, and keeps it; see fleet last {slug}")

    def _lapse(self, incident: Incident, held: Lease) -> str | None:
        """Why the claim ends, if it does."""
        if held.is_foreign:
            return "its machine has stopped renewing it" if held.has_lapsed else None
        found, now = fixer.look(str(held.holder)), time.time()
        if found.task and not found.task.is_open:
            return f"it is {found.task.state}"
        if found.is_there or found.is_parked:
            incident.owner_seen_at = now
        elif not found.task:
            return None if clock.within(STARTING_FOR, incident.claimed_at) else "it never began"
        elif now - max(incident.owner_seen_at, clock.awake_since(now)) > ORPHANED_AFTER:
            return f"it has had no session for {words.duration(ORPHANED_AFTER)}"
        return None

    def _appoint(self, incident: Incident, seen: Colour) -> None:
        others = [each for each in self.rules.watched if each != self.repo]
        taken = [*incident.released, *record.owners().values()]
        remedy = f"see fleet github red-main claim --help, and {incident.reds[0].url}"
        if slug := fixer.volunteer(self.repo, others, taken):
            self.claim(incident, slug)
            if (task := tasks.load(slug)) and task.started_at < incident.opened_at - LEFT_OVER:
                fixer.tell(
                    slug, f"{self.repo} is red again, and you are its fixer: {incident.reds[0].url}"
                )
        elif self.repo not in self.rules.fix_in:
            self._announce(incident, f"nobody {len(incident.released)}", f"nobody has it; {remedy}")
        elif self._is_too_soon(incident, seen):
            pass
        elif incident.attempts >= MOST_ATTEMPTS:
            self._trouble("spent", f"{incident.attempts} fixers have not mended it; {remedy}")
        elif frozen := freeze.notice():
            self._trouble("frozen", f"no fixer starts, since the fleet is {frozen}")
        elif clock.within(BACK_OFF, incident.turned_away_at) or not self._start(incident):
            self._trouble("cap", "the cap has no room for its fixer; see session-cap expire -n")

    def _is_too_soon(self, incident: Incident, seen: Colour) -> bool:
        """The last fixer's fix may be about to pass, or whoever released it about to claim."""
        if seen.is_being_tried and clock.within(ORPHANED_AFTER, incident.released_at):
            return True
        is_recent = clock.within(BACK_OFF, incident.released_at)
        return is_recent and fixer.look(incident.released[-1]).is_there

    def _start(self, incident: Incident) -> bool:
        """False if the cap turned it away."""
        folder = self.rules.fix_in[self.repo]
        base, slug = (
            fixer.fetch(self.repo, incident.branch, folder),
            fixer.next_slug(self.repo, incident),
        )
        self.claim(incident, slug)
        incident.attempts += 1  # before the start, which may outlive this sweep
        record.save(self.repo, incident)
        held = record.held(self.repo)
        try:
            fixer.start(slug, self.repo, incident, folder, base, self.rules.fixer_args)
        except TurnedAway as refusal:
            incident.attempts, incident.turned_away_at = incident.attempts - 1, time.time()
            record.save(self.repo, incident)
            record.release(held)
            log(TOOL, f"TURNED AWAY {slug}: {refusal}")
            return False
        except Refused as refusal:
            self._announce(
                incident, f"failed {incident.attempts}", f"{slug} did not begin: {refusal}"
            )
            if not fixer.look(slug).is_there:
                self.release(incident, held, str(refusal))
        return True

    def _announce(self, incident: Incident, key: str, text: str) -> None:
        """If this is cut short before it is noted, the ledger still knows the line."""
        if key not in incident.announced:
            alerts.notify(alerts.line(f"{self.repo} is red since {incident.sha[:7]}, and {text}"))
            incident.announced.append(key)

    def _trouble(self, key: str, text: str, after: float = 0) -> None:
        line = alerts.line(f"{self.repo} is red, and {text}")
        self.findings.append(Finding(key, line, after=after))
