"""`doctrine-pull`."""

from __future__ import annotations

import time
from concurrent.futures import ThreadPoolExecutor

import click
import msgspec

from fleettools.core import alerts, files, freeze, process, programs, scrub, settings, store, words
from fleettools.core.command import command, dry_run
from fleettools.core.incidents import Finding
from fleettools.core.log import log, logged
from fleettools.core.settings import Doctrine
from fleettools.core.verdict import Answer, CouldNotLook, Refused, Verdict
from fleettools.doctrine import advance
from fleettools.records import pulls
from fleettools.records.pulls import Pull, State

TOOL = "doctrine-pull"
_VERDICTS = {
    State.CURRENT: Verdict.OK,
    State.ADVANCED: Verdict.OK,
    State.BEHIND_REFUSED: Verdict.REFUSED,
}


@command(example="doctrine-pull --status")
@click.option("--status", is_flag=True, help="Say how the last run went, and pull nothing.")
@dry_run
def doctrine_pull(status: bool, dry_run: bool) -> Answer:
    """Fast-forward each checkout in the setting doctrine.checkouts.

    It exits 0 for CURRENT and ADVANCED, 1 for BEHIND_REFUSED, and 2 for anything else.
    """
    rules = settings.load(Doctrine)
    checkouts = list(dict.fromkeys(map(pulls.resolved, rules.checkouts)))
    if relative := [each for each in rules.checkouts if not each.startswith(("/", "~"))]:
        raise CouldNotLook(f"{relative[0]} in doctrine.checkouts must start with / or ~")
    if strays := {*map(pulls.resolved, (*rules.allow, *rules.branches))} - {*checkouts}:
        # A mistyped allow-list would otherwise allow everything.
        raise CouldNotLook(
            f"the settings have a rule for {min(strays)}, which is not in doctrine.checkouts"
        )
    if status:
        return _answer([_status(checkout, rules) for checkout in checkouts])
    if dry_run:
        return _answer([_pull(checkout, rules, dry_run=True) for checkout in checkouts])
    with logged(TOOL, "PULL"), ThreadPoolExecutor() as threads:
        freeze.check()
        done = list(threads.map(lambda checkout: _pull_alone(checkout, rules), checkouts))
    answer = _answer(done)
    log(TOOL, f"PULL {answer.text}")
    stuck = (each for each in done if _VERDICTS.get(each.state) is not Verdict.OK)
    lines = {
        p.checkout: alerts.line(f"{p.checkout} is {p.state}; see doctrine-pull --status", p.detail)
        for p in stuck
    }
    alerts.report(
        {TOOL: [Finding(key, line, after=pulls.FRESH_FOR) for key, line in lines.items()]}
    )
    answer.notes += alerts.send()
    return answer


def _pull_alone(checkout: str, rules: Doctrine) -> Pull:
    try:
        with files.locked(f"{pulls.path(checkout)}.lock", timeout=0):
            return _pull(checkout, rules, dry_run=False)
    except CouldNotLook as error:
        return Pull(
            checkout,
            State.RUNNING if isinstance(error, files.Held) else State.FAILED,
            str(error),
            time.time(),
        )


def _pull(checkout: str, rules: Doctrine, *, dry_run: bool) -> Pull:
    pull = Pull(checkout, State.RUNNING, "", time.time(), process.me().identity)
    if before := (store.load if dry_run else store.load_or_set_aside)(pulls.path(checkout), Pull):
        pull.branch, pull.fetched_at = before.branch, before.fetched_at
    if not dry_run:  # first, so that a run that never ends does not leave the last success standing
        pulls.save(pull)
    try:
        pull.state, pull.detail = advance.advance(pull, rules, dry_run=dry_run)
    except Refused as refusal:
        pull.state, pull.detail = State.BEHIND_REFUSED, str(refusal)
    except CouldNotLook as error:
        pull.state = State.HUNG if isinstance(error, programs.TimedOut) else State.FAILED
        pull.detail = scrub.redact(str(error))
    pull.at = time.time()
    if not dry_run:
        pulls.save(pull)
    return pull


def _status(checkout: str, rules: Doctrine) -> Pull:
    """A checkout that is current proves nothing: somebody may have pulled it by hand."""
    if not (last := pulls.load(checkout)):
        return Pull(checkout, State.JOB_DEAD, "no pull has ever run; run fleet up", time.time())
    age, replace = time.time() - last.at, msgspec.structs.replace
    if last.state is State.RUNNING and not (last.process and last.process.alive()):
        return replace(last, state=State.JOB_DEAD, detail="its last run died half way")
    if last.state is State.RUNNING:
        state = State.HUNG if age > rules.timeout.seconds else State.RUNNING
        return replace(last, state=state, detail=f"it has been running for {words.duration(age)}")
    if age > pulls.FRESH_FOR:
        why = f"the fleet is {frozen}" if (frozen := freeze.notice()) else "run fleet up"
        return replace(
            last, state=State.JOB_DEAD, detail=f"no pull for {words.duration(age)}; {why}"
        )
    return replace(last, detail=f"{last.detail} ({words.duration(age)} ago)")


def _answer(found: list[Pull]) -> Answer:
    verdicts = [_VERDICTS.get(pull.state, Verdict.COULD_NOT_LOOK) for pull in found]
    rows = [
        {
            "state": pull.state,
            "health": "bad" if verdict else "ok",
            "checkout": pull.checkout,
            "detail": pull.detail,
        }
        for pull, verdict in zip(found, verdicts, strict=True)
    ]
    lines = [
        words.one_line("{state} health={health} {checkout}: {detail}".format(**row)) for row in rows
    ]
    text = "\n".join(lines) or "OK doctrine.checkouts is empty, so there is nothing to pull"
    return Answer(text, verdict=max(verdicts, default=Verdict.OK), checkouts=rows)
