"""`fleet github review-sub`."""

from __future__ import annotations

import time
from typing import Any

import click

from fleettools.act import speak, track
from fleettools.core import files, store, table, words
from fleettools.core.command import command, dry_run, group
from fleettools.core.log import log, logged
from fleettools.core.verdict import Answer, CouldNotLook, Refused, Verdict
from fleettools.github import lanes
from fleettools.github.subscriptions import audience, events, poller, record
from fleettools.github.subscriptions.audience import Audience, Diagnosis
from fleettools.github.subscriptions.record import TOOL, Subscription
from fleettools.observe import address, arguments, caller, owner
from fleettools.observe.github import pulls
from fleettools.observe.roster import Session
from fleettools.records import schedule
from fleettools.records import task as tasks


@command(example="fleet github review-sub add acme/app#12")
@click.argument("written", metavar="PR")
@click.option("--lane", help="A name for the wake to carry. A sub-agent's id is found without.")
@arguments.sid_option
@dry_run
def add(written: str, lane: str | None, sid: str | None, dry_run: bool) -> Answer:
    """Wake a session on each later review, failed check or conflict, and on the merge."""
    if lane is not None:
        tasks.check_name(lane, "a lane", ())
    speak.insist_it_can_be_woken(session := address.live_or_own(sid))
    reading = events.read(name := pulls.named(written))
    if reading.standing != "open":
        raise Refused(f"{name} is {reading.standing} already", pr=str(name))
    armed_by, lane = _attribution(session, written, lane)
    notes, past = [], reading.events
    if not dry_run:
        own = track.record_of(session)
        with record.locked():
            is_first = not record.names()
            earlier = record.load(record.path_of(name, own.thread))
            subscription = earlier or Subscription(
                repo=name.repo,
                number=name.number,
                thread=own.thread,
                sid=own.sid,
                task=own.task,
                armed_by=armed_by,
                seen=reading.seen,
                changed_at=time.time(),
                told=[event.key for event in reading.events],
            )
            subscription.armed_by = subscription.armed_by or armed_by
            subscription.lanes += [lane] if lane and lane not in subscription.lanes else []
            store.save(subscription.path, subscription)
        log(TOOL, f"ADDED {name} for {own.sid} by {armed_by or 'nobody known'}")
        poller.start()
        notes = schedule.reload() if is_first else []
        past = [event for event in past if event.key in subscription.told]
    summary = f"{session.name} {'would be' if dry_run else 'is'} subscribed to {name}"
    facts: dict[str, Any] = dict(
        session.facts(), pr=str(name), lane=lane, already=[*map(str, past)]
    )
    answer = Answer.headed(words.one_line(summary), (f"already, {x}" for x in past), **facts)
    answer.notes += notes
    return answer


def _attribution(session: Session, written: str, lane: str | None) -> tuple[str | None, str | None]:
    """Who is subscribing, if that is known, and the lane."""
    if not (own := caller.session()):
        return "a person" if caller.is_person() else None, lane
    is_its_own = own.process.pid == session.process.pid
    agents = lanes.calling(own.sid or "", written) if is_its_own and not lane else []
    if len(agents) > 1:
        return None, None
    if agents and agents[0] != lanes.MAIN:
        lane = f"sub-agent {agents[0]}"
    return caller.described(own), lane


@command(example="fleet github review-sub remove acme/app#12")
@click.argument("written", metavar="PR")
@arguments.sid_option
@click.option("--all", "everybody", is_flag=True, help="Every session's. Not from inside one.")
@dry_run
def remove(written: str, sid: str | None, everybody: bool, dry_run: bool) -> Answer:
    """End a subscription."""
    thread = None
    if everybody:
        caller.insist_on_no_session("--all")
    elif sid is None:
        thread = owner.thread_of(address.live_or_own(None))
    elif known := address.conversation(sid).record:
        thread = known.thread
    name = pulls.named(written)
    with record.locked():
        subscriptions, problems = record.load_all()
        chosen = [
            each
            for each in subscriptions
            if each.pull == name
            and (everybody or thread in (each.thread, audience.listener(each).thread))
        ]
        for each in [] if dry_run else chosen:
            files.remove(each.path)
    if not (chosen or problems):
        raise Refused(f"there is no such subscription to {name}; see fleet github review-sub list")
    summary = f"{'would end' if dry_run else 'ended'} {words.count(len(chosen), 'subscription')}"
    return Answer.headed(f"{summary} to {name}", (), problems, pr=str(name), removed=len(chosen))


@command(example="fleet github review-sub list", name="list")
def list_() -> Answer:
    """Show each subscription as OK, UNATTRIBUTED or DEAF. It exits 1 if one is DEAF.

    UNATTRIBUTED wakes its session, but who made it is not known. DEAF would wake nobody.
    """
    (subscriptions, problems), sessions = record.load_all(), Audience()
    is_polled, rows = poller.DAEMON.running() is not None, list[dict[str, Any]]()
    for each in subscriptions:
        sid = each.sid
        try:
            sid = (whom := audience.listener(each)).sid
            why = sessions.why_deaf(whom) or each.problem
            why = why or (None if is_polled else "nothing polls; run fleet github review-sub poll")
            named = Diagnosis.OK if each.armed_by else Diagnosis.UNATTRIBUTED
            diagnosis = Diagnosis.DEAF if why else named
        except CouldNotLook as error:
            diagnosis, why = Diagnosis.UNKNOWN, str(error)
            problems.append(why)
        facts = {"pr": str(each.pull), "diagnosis": diagnosis, "sid": sid, "task": each.task}
        rows.append(facts | {"lanes": each.lanes, "armed_by": each.armed_by, "why": why})
    deaf = sum(row["diagnosis"] is Diagnosis.DEAF for row in rows)
    summary = f"{words.count(len(rows), 'subscription')}, {deaf} deaf"
    verdict = Verdict.REFUSED if deaf else Verdict.OK
    answer = Answer.headed(summary, (), problems, verdict=verdict, subscriptions=rows)
    cells = [
        [x["diagnosis"], x["pr"], x["task"] or x["sid"], ", ".join(x["lanes"]), x["why"] or ""]
        for x in rows
    ]
    if rows:
        answer.text += "\n" + table.render(["STATE", "PR", "WAKES", "LANE", "WHY"], cells)
    return answer


@command(example="fleet github review-sub poll")
def poll() -> Answer:
    """Look for news now, and see that the poller runs. A job does this, to survive a reboot."""
    from fleettools.github.subscriptions.sweep import Sweep

    with logged(TOOL, "POLL"):
        (sweep := Sweep()).everything()
        if record.names():
            poller.start()
    looked = [*map(str, sweep.looked)]
    return Answer.headed(str(sweep), (), sweep.problems, looked=looked, told=sweep.told)


@command(example="fleet github review-sub listen --port 8601")
@click.option("--port", type=click.IntRange(0, 65535), default=8601, help="By default, 8601.")
def listen(port: int) -> Answer:
    """Take GitHub's signed webhooks on loopback, until Ctrl-C, so that wakes come at once.

    The secret is in ~/.claude/fleet-webhook-secret, which is made if it is not there.
    """
    from fleettools.github.subscriptions import webhooks

    webhooks.serve(port)


review_sub = group(
    "review-sub", "Wake a session on news of a pull request.", add, list_, remove, listen, poll
)
