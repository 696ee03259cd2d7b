"""`fleet-stability`: it reads, tells a person, and never starts or ends anything."""

from __future__ import annotations

import time

from fleettools.core import alerts, settings, words
from fleettools.core.command import command, dry_run
from fleettools.core.incidents import Finding, Line
from fleettools.core.log import log, logged
from fleettools.core.verdict import Answer, CouldNotLook
from fleettools.records.markers import NOTIFY
from fleettools.stability import endings
from fleettools.stability.checks import BLIND_AFTER, Checks

TOOL = "fleet-stability"


@command(example="fleet-stability -n")
@dry_run
def fleet_stability(dry_run: bool) -> Answer:
    """Look for trouble, and tell a person once about each incident.

    It exits 0 whatever it finds, and 2 if a check could not look or an alert could not be sent.
    """
    with logged(TOOL, "STABILITY"):
        found, ended, blind = _look()
        lines = [each.line for findings in found.values() for each in findings if each.line]
        problems = [f"for {name}: {why}" for name, why in blind.items()]
        if not dry_run:
            problems += _tell(found, ended, blind)
    shown = [line.shown() for line in (*lines, *ended.values())]
    summary = f"{words.count(len(shown), 'finding')}{', and some not looked for' * bool(blind)}"
    answer = Answer.headed(summary, shown, problems, findings=shown)
    if not dry_run:
        told = [*(line.text for line in (*lines, *ended.values())), *problems]
        log(TOOL, " | ".join([f"STABILITY {answer.text.splitlines()[0]}", *told[:10]]))
    return answer


def _look() -> tuple[dict[str, list[Finding]], dict[str, Line], dict[str, str]]:
    """What each check finds, the work that has ended, and why any check could not look."""
    found, blind = {}, {}
    try:
        wanted = settings.load(settings.Alerts)
    except CouldNotLook as error:  # DANGER must still reach the top of `fleet status`
        wanted, blind["settings"] = settings.Alerts(), str(error)
    checks = Checks(wanted, time.time())
    for name in Checks.NAMES:
        try:
            found[name] = list(getattr(checks, name)())
        except CouldNotLook as error:
            blind[name] = str(error)
    try:
        ended, found["endings"] = endings.look(checks)
    except CouldNotLook as error:
        ended, blind["endings"] = {}, str(error)
    return found, ended, checks.blind | blind


def _tell(
    found: dict[str, list[Finding]], ended: dict[str, Line], blind: dict[str, str]
) -> list[str]:
    unseen = [
        Finding(name, alerts.line(f"{TOOL} cannot check {name}; run it", why), after=BLIND_AFTER)
        for name, why in blind.items()
    ]
    alerts.report(found | {"blind": unseen})
    alerts.notify(*ended.values(), unless_within=0)
    for slug in ended:
        NOTIFY.remove(slug)
    alerts.all_clear("All clear: the checks run, and nothing needs you.")
    return alerts.send()
