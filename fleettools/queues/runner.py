"""One run of one job. It runs as a program, with its queue's name and its marker."""

from __future__ import annotations

import os
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime

from fleettools.act import dispatch, leave, own
from fleettools.act.launch import Plan, left_running
from fleettools.core import alerts, clock, files, leash, process, words
from fleettools.core.log import log
from fleettools.core.verdict import CouldNotLook, Failure, Refused, TurnedAway
from fleettools.observe import address, pulse
from fleettools.observe.pulse import State
from fleettools.queues import record, ticking
from fleettools.queues.record import DIED, FAILED, OK, TIMED_OUT, Run
from fleettools.records import task as tasks
from fleettools.records.session import Departure
from fleettools.records.task import TaskState
from fleettools.session_cap import holds

MOST_CHECKPOINT_BYTES = 4096
AUTHOR = "a run queue"


def main(name: str, marker: str) -> None:
    with record.editing(name) as queue:
        if not (
            (run := queue.run) and run.marker == marker and run.runner == process.me().identity
        ):
            return
    ending = _run(name, run)
    with record.editing(name) as queue:
        if not ending:
            queue.run = None
            return
        ticking.finish(name, queue, *ending)
    alerts.send()
    if ending[0] != DIED:
        ticking.tick(name)


def _run(name: str, run: Run) -> tuple[str, str, str] | None:
    """Its verdict, the reason, and the next checkpoint. None if the cap has put it off."""
    try:
        last = record.outcome(name, run.job.key)
        checkpoint = (last and last.checkpoint) or ""
        began = datetime.fromtimestamp(run.began, UTC).isoformat(timespec="seconds")
        if run.job.brief:
            return (*_brief(name, run, checkpoint), began)
        verdict, detail, following = _command(name, run, checkpoint)
        return verdict, detail, following or began
    except TurnedAway:
        return None
    except Failure as failure:
        return FAILED, str(failure), ""
    except KeyboardInterrupt:
        return DIED, "it was interrupted", ""


def _command(name: str, run: Run, checkpoint: str) -> tuple[str, str, str]:
    job, path = run.job, record.output_path(name, run.job.key)
    files.touch(path)
    with files.scratch() as folder, open(path, "ab") as output:
        env = dict(os.environ) | {
            "PATH": job.search_path,
            "FLEET_QUEUE": name,
            "FLEET_KEY": job.key,
            "FLEET_CHECKPOINT": checkpoint,
            "FLEET_NEXT_CHECKPOINT": (following := f"{folder}/checkpoint"),
        }
        code = leash.run(job.cmd or "", job.cwd, env, job.timeout, output=output)
        written = (files.read_text(following, MOST_CHECKPOINT_BYTES) or "").strip()
    if code is None:
        return TIMED_OUT, f"it was ended after {words.duration(job.timeout)}", ""
    return FAILED if code else OK, f"exit {code}", written


def _brief(name: str, run: Run, checkpoint: str) -> tuple[str, str]:
    job, slug = run.job, run.slug(name)
    os.environ["PATH"] = job.search_path
    with tasks.locked(slug):
        if not tasks.load(slug):
            goal = (job.brief or "").replace("{checkpoint}", checkpoint or "the beginning")
            task = dispatch.draft(slug, goal, job.cwd, [*map(dispatch.check_from, job.accept)])
            try:
                dispatch.unattended(
                    task, Plan(sid="", name="", cwd="", arguments=job.arguments), AUTHOR
                )
            except Failure as failure:
                if not left_running(failure):
                    raise
    for _ in clock.ticks(float("inf"), every=1):
        with suppress(CouldNotLook):  # unknown is not ended
            if ending := _ending(slug, is_late=time.time() - run.began > job.timeout):
                return ending[0], f"the task {slug} {ending[1]}"
    raise AssertionError("the ticks never end")


def _ending(slug: str, *, is_late: bool) -> tuple[str, str] | None:
    """One with checks is the supervisor's to close. One in a turn holds its queue, however late."""
    task, state = tasks.load(slug), None
    if not task or not task.is_open or (is_late and task.state is TaskState.AWAITING_HUMAN):
        if not _has_left(slug):
            return None
        if task and task.state is TaskState.DONE:
            return OK, "is done"
        return (TIMED_OUT, "is parked") if task and task.is_open else (FAILED, "was abandoned")
    with suppress(address.NotLive):
        state = pulse.read(address.live(slug)).pulse.state
    if state is State.DONE and not task.checks:
        _record(slug, TaskState.DONE, "on its session's word")
    elif is_late and not (state and state.in_turn):
        _record(slug, TaskState.AWAITING_HUMAN, "at its queue's time limit")
    elif state is None and not task.checks:
        return FAILED, "is open, and its session has gone"
    return None


def _record(slug: str, state: TaskState, why: str) -> None:
    with tasks.locked(slug):
        if (task := tasks.load(slug)) and task.is_open:
            own.set_state(task, state, AUTHOR, why)


def _has_left(slug: str) -> bool:
    """False only while it is in a turn. One that cannot be asked to leave is left to expire."""
    with suppress(Refused):  # it is not running
        if pulse.read(session := address.live(slug)).pulse.state.in_turn:
            return False
        with suppress(Failure):
            leave.leave(session, Departure.SESSION_EXIT, holds.insist_on_none)
    return True


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except Exception as error:
        log(ticking.TOOL, f"{sys.argv[1]}: its runner failed: {error!r}")
