"""`fleet github red-main`."""

from __future__ import annotations

import time
from contextlib import suppress

import click

from fleettools.core import alerts, github_names, settings, words
from fleettools.core.command import command, dry_run
from fleettools.core.incidents import Finding
from fleettools.core.log import log, logged
from fleettools.core.verdict import Answer, CouldNotLook, Refused, Verdict, WrongUsage
from fleettools.github.red_main import colour, fixer, record, sweep
from fleettools.github.red_main.record import TOOL, Standing, Status
from fleettools.github.red_main.sweep import Turn
from fleettools.observe import caller
from fleettools.observe.github import pulls
from fleettools.records import task as tasks

BLIND_FOR = 1800


@command(example="fleet github red-main status")
@click.argument("action", type=click.Choice(["status", "claim", "release"]), required=False)
@click.argument("slug", required=False)
@click.option("--repo", metavar="OWNER/REPO", help="By default, those of github.repos.")
@dry_run
def red_main(action: str | None, slug: str | None, repo: str | None, dry_run: bool) -> Answer:
    """Keep one fixer on a red default branch. With no action, sweep, as a job does each minute.

    `status` asks GitHub and changes nothing: exit 0 green, 1 red. `claim` makes the task SLUG, or
    by default your own, the one fixer, and `release` lets go.
    """
    if slug and action != "claim":
        raise WrongUsage("SLUG is for claim")
    rules = settings.load(settings.Github)
    if not action and not dry_run:
        if repo:
            raise WrongUsage("a sweep is of all of github.repos; --repo is for an action")
        with logged(TOOL, "MAIN"):
            return _sweep(rules)
    repos = [github_names.repo(repo)] if repo else rules.watched or [pulls.repo_named(None)]
    if action in (None, "status"):
        return _status(repos)
    repo = repos[0] if len(repos) == 1 else pulls.repo_named(None)
    if repo not in rules.watched:
        raise Refused(f"{repo} is not watched; run fleet config github.repos {repo}")
    with record.locked(repo):
        turn = Turn(repo, rules)
        return _claim(turn, slug, dry_run) if action == "claim" else _release(turn, dry_run)


def _unknown(repo: str, error: CouldNotLook) -> Standing:
    """Its incident and its claim stay as they were."""
    incident = record.incident(repo)
    since = incident.opened_at if incident else None
    return Standing(state="unknown", why=str(error), since=since, owner=record.owner(repo))


def _lines(found: dict[str, Standing]) -> list[str]:
    ordered = sorted(found.items(), key=lambda pair: pair[1].state == "green")
    return [words.one_line(f"{each.state.upper()} {repo}: {each.why}") for repo, each in ordered]


def _status(repos: list[str]) -> Answer:
    found = {}
    for repo in repos:
        try:
            seen = colour.read(repo, before := record.incident(repo))
            found[repo] = sweep.standing(repo, seen, seen.applied_to(before))
        except CouldNotLook as error:
            found[repo] = _unknown(repo, error)
    states = {each.state for each in found.values()}
    unsure = Verdict.COULD_NOT_LOOK if "unknown" in states else Verdict.OK
    verdict = Verdict.REFUSED if "red" in states else unsure
    return Answer("\n".join(_lines(found)), verdict=verdict, repos=found)


def _sweep(rules: settings.Github) -> Answer:
    found, problems = {}, list[str]()
    for repo in rules.watched:
        try:
            with record.locked(repo):
                found[repo] = (turn := Turn(repo, rules)).take()
                # Under the lock, or a slower sweep would bring back what a later one cleared.
                alerts.report({f"{TOOL} {repo}": turn.findings})
            problems += turn.problems
        except CouldNotLook as error:
            problems.append(str(error))
            found[repo] = Standing(state="unknown", why=str(error))
            with suppress(CouldNotLook):
                found[repo] = _unknown(repo, error)
    blind = [
        Finding(repo, alerts.line(f"{repo} cannot be watched: {each.why}"), after=BLIND_FOR)
        for repo, each in found.items()
        if each.state == "unknown"
    ]
    unwatched = [x for x in alerts.read().incidents if x.startswith(f"{TOOL} ")]
    unwatched = [x for x in unwatched if x.partition(" ")[2] not in rules.watched]
    alerts.report({TOOL: blind} | dict.fromkeys(unwatched, ()))
    record.publish(Status(time.time(), found))
    log(TOOL, f"MAIN {'; '.join(_lines(found)) or 'no repository is watched'}")
    red = sum(each.state == "red" for each in found.values())
    summary = f"{red} of {len(found)} red" if found else "no repository is in github.repos"
    answer = Answer.headed(summary, _lines(found), problems, repos=found)
    answer.notes += alerts.send()
    return answer


def _own_task() -> str | None:
    session = caller.session()
    task = tasks.of_session(session.lineage) if session else None
    return task.slug if task else None


def _claim(turn: Turn, slug: str | None, dry_run: bool) -> Answer:
    repo = turn.repo
    if not (slug := slug or _own_task()):
        raise Refused("a claim names a task: give its SLUG, or first run operator-here SLUG")
    if not ((task := tasks.load(slug)) and task.is_open):
        raise Refused(f"{slug} is no open task")
    before = record.incident(repo)
    incident = colour.read(repo, before).applied_to(before) if dry_run else turn.observe()[1]
    if not incident:
        raise Refused(f"{repo} is green, so there is nothing to claim", repo=repo)
    holder = held.holder if (held := record.held(repo)) else None
    if held and (holder != slug or held.is_foreign):
        raise Refused(f"{holder} is fixing {repo}; leave it to that task", repo=repo, owner=holder)
    if not (holder or dry_run):
        turn.claim(incident, slug)
    said = f"OK {slug} {'would be' if dry_run else 'is'} the one fixer of {repo}"
    return Answer(said, repo=repo, owner=slug)


def _release(turn: Turn, dry_run: bool) -> Answer:
    repo = turn.repo
    if not (held := record.held(repo)):
        return Answer(f"OK nobody had claimed {repo}", repo=repo, released=None)
    slug = str(held.holder)
    if caller.session() and (held.is_foreign or _own_task() != slug):
        raise Refused(f"the claim is {slug}'s, and only it or a person can release it", owner=slug)
    if not dry_run:
        why = f"by {caller.described(caller.session())}"
        turn.release(record.incident(repo), held, why)
        if _own_task() != slug:
            fixer.tell(slug, f"You are no longer the fixer of {repo}. Stop, and park your task.")
    said = f"OK {slug} {'would no longer be' if dry_run else 'is no longer'} the fixer of {repo}"
    return Answer(said, repo=repo, released=slug)
