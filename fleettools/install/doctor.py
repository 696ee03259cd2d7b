"""`loop-doctor`."""

from __future__ import annotations

import os
import time

import click

from fleettools.core import git, paths, settings, words
from fleettools.core.command import command, dry_run
from fleettools.core.verdict import Answer, CouldNotLook, Verdict, WrongUsage
from fleettools.records import pulls


@command(example="loop-doctor --check")
@click.option("--check", is_flag=True, help="Repair nothing; exit 1 if something needs it.")
@click.option("--version", is_flag=True, help="The commit, and how far behind. It never fetches.")
@dry_run
def loop_doctor(check: bool, version: bool, dry_run: bool) -> Answer:
    """Check and repair the wiring: skills, hooks, schedules, the watcher, tmux and claude."""
    if version:
        if check:
            raise WrongUsage("give --check or --version, not both")
        return _version()
    from fleettools.install import change, hooks, wiring

    changes = wiring.repair(dry_run=check or dry_run)
    faults = wiring.missing("tmux", "claude") + hooks.notes()
    if not faults and not (check and changes):
        text = change.report(changes, dry_run=dry_run) if changes else "OK everything is wired"
        return Answer(text, changes=changes, faults=faults)
    steps = [f"{'to do' if check or dry_run else 'done'}: {what}" for what in changes]
    remedy = "; run loop-doctor" if check and changes else ""
    summary = words.count(len(faults) + len(changes), "fault") + remedy
    lines = [f"REFUSED {summary}", *(f"  {line}" for line in (*faults, *steps))]
    return Answer("\n".join(lines), verdict=Verdict.REFUSED, changes=changes, faults=faults)


def _version() -> Answer:
    """On one line, so that a commit cannot be quoted without how stale it may be."""
    from importlib.metadata import version

    listed = map(pulls.resolved, settings.load(settings.Doctrine).checkouts)
    clone = paths.checkout()
    own = [os.path.realpath(clone)] if clone and os.path.exists(f"{clone}/.git") else []
    parts = [_standing(checkout) for checkout in dict.fromkeys([*own, *listed])]
    parts = parts or ["not a checkout, FRESHNESS UNKNOWN"]
    text = words.one_line(" · ".join([f"fleettools {version('fleettools')}", *parts]))
    return Answer(text, version=text)


def _standing(checkout: str) -> str:
    name = os.path.basename(checkout)
    try:
        commit = (git.commit(checkout, "HEAD") or "no commit")[:7]
        upstream = git.word(
            checkout,
            "for-each-ref",
            "--format=%(upstream:short)",
            f"refs/heads/{git.branch(checkout)}",
        )
        behind = upstream and int(git.run(checkout, "rev-list", "--count", "HEAD..@{upstream}"))
        last = pulls.load(checkout)
    except CouldNotLook as error:
        return f"{name}: {error}, FRESHNESS UNKNOWN"
    age = time.time() - (last.fetched_at or 0 if last else 0)
    count = f"{behind} BEHIND {upstream}" if behind else ""
    if not upstream or age > pulls.FRESH_FOR:
        return f"{name} {commit} {f'at least {count}, ' if count else ''}FRESHNESS UNKNOWN"
    return f"{name} {commit} {count or f'0 behind {upstream}'} (fetched {words.duration(age)} ago)"
