"""Moving a queue on: burying a run that died, and starting the next."""

from __future__ import annotations

import json
import os
import sys
import time

from fleettools.act import admit, environment
from fleettools.core import alerts, files, freeze, process, programs, settings, store, words
from fleettools.core.log import log
from fleettools.core.verdict import CouldNotLook, Verdict
from fleettools.queues import record, rule
from fleettools.queues.record import DIED, OK, Job, Outcome, Queue, Run
from fleettools.records import task as tasks

TOOL = "queue"
IDLE, RUNNING, WAITING, BREAKER = "idle", "running", "waiting", "breaker open"


def standing(name: str, queue: Queue) -> tuple[str, str, Job | None]:
    """Its state, the reason, and the job that is due. It changes nothing."""
    now, rules = time.time(), settings.load(settings.Queues)
    if run := queue.run:
        began = f"{run.job.key} began {words.duration(now - run.began)} ago"
        return (RUNNING, began, None) if run.alive() else (WAITING, f"{began}, and has died", None)
    if rule.is_open(queue, rules):
        why = f"{queue.quick_failures} runs in a row failed within {rules.quick}"
        return BREAKER, f"{why}; mend that, and run fleet queue reset {name}", None
    due = [
        (rule.due_at(job, record.outcome(name, job.key) if job.recurs else None, now), job)
        for job in queue.jobs
    ]
    if not due:
        return IDLE, "it is empty", None
    at, job = min(due, key=lambda pair: pair[0])
    if at > now:
        return IDLE, f"{job.key} is due {words.moment(at)}", None
    return WAITING, f"{job.key} is due", job


def tick(name: str, *, dry_run: bool = False) -> tuple[str, str]:
    """Returns its state afterwards, and the reason."""
    state, why, job = standing(name, seen := record.load(name))
    if state != WAITING:
        return state, why
    if obstacle := _obstacle(seen, job):  # with no lock held, since this runs other tools
        return WAITING, f"{why}, but {obstacle}"
    if dry_run:
        return state, why
    with record.editing(name) as queue:
        if (run := queue.run) and not run.alive():
            if run.job.brief and (task := tasks.load(run.slug(name))) and task.thread:
                _start(name, queue, run)  # its session may still be at work, and is taken up again
            else:
                finish(name, queue, DIED, "its runner was killed, or the machine stopped")
        if (job := standing(name, queue)[2]) and not _obstacle(queue, job, asked=not seen.run):
            _start(name, queue, Run(job, os.urandom(8).hex(), time.time(), process.me().identity))
    return standing(name, queue)[:2]


def _obstacle(queue: Queue, job: Job | None, *, asked: bool = False) -> str | None:
    """With `asked`, what takes another tool to tell is known already."""
    if frozen := freeze.notice():
        return f"the fleet is {frozen}"
    if not job or asked:
        return None
    if (room := admit.look()).danger or (job.brief and room.verdict is Verdict.REFUSED):
        return f"there is no room: {room.reason}"
    if not queue.when_behind:
        return None
    said = programs.run(programs.ours("ccswitch"), "pace", "--json", timeout=30, fine=(0, 2))
    paces = {account["pace"] for account in json.loads(said).get("accounts", ())} - {"excluded"}
    if "behind" in paces:
        return None
    if not paces or "unknown" in paces:
        raise CouldNotLook("it runs only while an account is behind, and ccswitch pace cannot tell")
    return "no account is behind its pace"


def _start(name: str, queue: Queue, run: Run) -> None:
    """The runner waits for the queue's lock, and goes on only if it then finds itself on record."""
    runner = [sys.executable, "-I", "-m", "fleettools.queues.runner", name, run.marker]
    if not (started := process.find(programs.detach(runner, environment.for_a_child()).pid)):
        raise CouldNotLook(f"the runner of {name} did not start")
    run.runner, queue.run = started.identity, run
    log(TOOL, f"{name}: {run.job.key} starts")


def finish(name: str, queue: Queue, verdict: str, detail: str, checkpoint: str = "") -> None:
    """Call while editing the queue. Only a run that is ok moves the checkpoint."""
    run, queue.run = queue.run, None
    assert run
    ended = record.outcome(name, run.job.key)
    if not (ended and ended.began == run.began):  # or it was written just before a crash
        kept = checkpoint if verdict == OK else ended.checkpoint if ended else None
        ended = Outcome(run.job.key, verdict, run.began, time.time(), detail, kept)
        store.save(record.verdict_path(name, ended.key), ended)
    queue.quick_failures = rule.quick_failures(
        queue.quick_failures, ended, settings.load(settings.Queues)
    )
    queue.jobs = [job for job in queue.jobs if job.recurs or job != run.job]
    log(TOOL, f"{name}: {ended.key} {ended.verdict}: {ended.detail}")
    if ended.verdict != OK:
        told = f"A run of {ended.key} is not ok ({ended.verdict}); see fleet queue status {name}"
        alerts.notify(alerts.line(told, ended.detail))
    files.prune(record.folder(name, "verdicts"), record.KEEP)
    files.prune(record.folder(name, "output"), 30 * 86400)
