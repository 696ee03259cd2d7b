"""The task that fixes a red main: finding one, starting one, and seeing whether it still is one."""

from __future__ import annotations

import os
import re
import shlex
from typing import NamedTuple

import msgspec

from fleettools.act import wakes
from fleettools.core import git, programs, store
from fleettools.core.verdict import CouldNotLook, Refused, TurnedAway, Verdict
from fleettools.github.red_main.record import Incident
from fleettools.observe.reach import Reach
from fleettools.records import task as tasks
from fleettools.records.post import Letter
from fleettools.records.task import Task, TaskState

PREFIX = "red-main"


class Fixer(NamedTuple):
    task: Task | None
    sid: str | None = None
    """Of its session, if that is running and past any dialog at its start."""
    is_there: bool = False
    """It is running, or has only expired."""

    @property
    def is_parked(self) -> bool:
        return self.task is not None and self.task.state is TaskState.AWAITING_HUMAN


class _Said(msgspec.Struct):
    reason: str = ""


def look(slug: str) -> Fixer:
    if not ((task := tasks.load(slug)) and task.is_open and task.thread):
        return Fixer(task)
    session = (reach := Reach()).live.get(task.thread)
    sid = session.sid if session and session.entry else None
    return Fixer(task, sid, is_there=not reach.has_gone(task.thread))


def tell(slug: str, text: str) -> None:
    if (found := look(slug)).task and found.is_there:
        thread, sid = found.task.thread, found.task.sid
        wakes.leave(
            Letter(thread=thread, sid=sid, text=text, sender="fleet github red-main", wake=True)
        )


def volunteer(repo: str, others: list[str], passed_over: list[str]) -> str | None:
    """A task named red-main…, which among several repositories must name this one too."""

    def names(slug: str, candidate: str) -> bool:
        return f"-{_short(candidate)}-" in f"{slug.lower()}-"

    for slug in tasks.slugs():
        if slug.lower().startswith(PREFIX) and slug not in passed_over:
            meant = [each for each in (repo, *others) if names(slug, each)]
            if (not others or max(meant, key=len, default=None) == repo) and look(slug).is_there:
                return slug
    return None


def next_slug(repo: str, incident: Incident) -> str:
    first = f"{PREFIX}-{_short(repo)}-{incident.sha[:7]}"
    slugs = (first, *(f"{first}-{number}" for number in range(2, 1000)))
    return next(slug for slug in slugs if not tasks.load(slug))


def _short(repo: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", repo.partition("/")[2])[:40].strip("-")


def fetch(repo: str, branch: str, folder: str) -> str:
    """The ref that the fixer begins from."""
    for remote in git.run(folder := os.path.expanduser(folder), "remote").split():
        url = git.word(folder, "config", f"remote.{remote}.url") or ""
        if re.search(rf"(?i)[/:]{re.escape(repo)}(\.git)?/?$", url):
            ref = f"refs/remotes/{remote}/{branch}"
            git.run(folder, "fetch", "--quiet", remote, f"+refs/heads/{branch}:{ref}", timeout=30)
            return ref
    raise CouldNotLook(f"{folder}, in github.fix_in, has no remote for {repo}")


def start(
    slug: str, repo: str, incident: Incident, folder: str, base: str, more: list[str]
) -> None:
    """Raises `TurnedAway` at the cap. After any other failure, its session may still be there."""
    fleet = programs.ours("fleet")
    runs = "".join(f"\n- {red.url}" for red in incident.reds)
    goal = (
        f"You are the fixer: see the skill fleet-fixer. The default branch of {repo} has been red"
        f" since {incident.sha}. Make it green. These runs failed:{runs}"
    )
    is_green = shlex.join([fleet, "github", "red-main", "status", "--repo", repo])
    where = ("--cwd", os.path.expanduser(folder), "--worktree", "--base", base)
    command = (slug, *where, "--goal", goal, "--accept", is_green, "--unattended", "--json")
    try:
        programs.run(programs.ours("start-operator"), *command, "--", *more, timeout=150)
    except programs.Failed as failure:
        reason = store.parse(failure.output, _Said, "start-operator").reason
        raise (TurnedAway if failure.code == Verdict.TURNED_AWAY else Refused)(reason) from failure
