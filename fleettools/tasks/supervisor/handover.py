"""Giving a task to a fresh session, with a file that says where the last one left it."""

from __future__ import annotations

from fleettools.act import admit, dispatch, leave, resume
from fleettools.act.launch import Plan
from fleettools.core import files, git, scrub, words
from fleettools.core.verdict import Refused
from fleettools.observe import transcript
from fleettools.observe.roster import Session
from fleettools.records import result
from fleettools.records import task as tasks
from fleettools.records.session import Departure, SessionRecord
from fleettools.records.task import Task
from fleettools.tasks import salvage

AUTHOR = "the supervisor"
MOST_ENTRIES = 40


def hand_over(task: Task, record: SessionRecord, live: Session | None, why: str) -> str:
    """Returns the new session's UUID. Call with the task's lock held."""
    if not record.launched or not task.goal:
        raise Refused("it was not started with a goal by these tools, so no other can take it over")
    # It takes the slot that its predecessor leaves.
    admit.enforce(admit.look(), over_cap=live is not None)
    if live:
        leave.leave(live, Departure.HANDED_OVER)
    ref = salvage.keep(task, "at a hand-over") if salvage.in_git(task) else None
    path = transcript.find(record.sid, record.cwd)
    files.replace(tasks.path(task.slug, tasks.HAND_OVER), _text(task, why, ref, path).encode())
    like = Plan(
        sid="",
        name="",
        cwd="",
        arguments=resume.flags_of(record, path),
        agent=record.agent,
        over_cap=live is not None,
        socket=record.tmux_socket,
    )
    return dispatch.unattended(task, like, AUTHOR).plan.sid


def _text(task: Task, why: str, ref: str | None, path: str | None) -> str:
    """Each statement keeps its source, so that no session's words pass for the person's."""
    stored, goal = result.of(task), task.acceptance.goal if task.acceptance else None
    said = transcript.last_answer(transcript.backwards(path)) or "(nothing)"
    log = (
        f"- {words.moment(e.at)}, {e.author}: {words.one_line(e.text)}"
        for e in tasks.entries(task.slug)[-MOST_ENTRIES:]
    )
    work = [f"It is in {task.cwd}, as the last session left it."]
    if ref:
        changed = git.run(task.cwd, "show", "--stat", "--stat-count=50", "--format=", ref)
        work += [f"What was uncommitted is also in {ref}. Nobody has reviewed it:\n\n{changed}"]
    sections = {
        "Why you have it": f"The supervisor took it from {task.sid}: {why}.",
        "The goal, as it was given": goal or task.goal,
        "The checks, as they last came out": "\n".join(
            f"- {x}" for x in (stored.findings if stored else task.checks)
        ),
        "The work so far": "\n".join(work),
        "The register, each line under its author": "\n".join(log),
        "The last session's last words, which nobody has verified": said[-4000:],
    }
    body = "".join(f"\n## {heading}\n\n{text}\n" for heading, text in sections.items() if text)
    return scrub.redact(f"# Hand-over of {task.slug}\n{body}")
