"""`ccswitch switch-me`, `hold` and `adopt`: what is asked for one session at a time."""

from __future__ import annotations

from functools import partial

import click

from fleettools.act import restart, rounds, track
from fleettools.ccswitch import journal, move, mover, pool, sweep
from fleettools.ccswitch.choice import Cause
from fleettools.ccswitch.mover import Case
from fleettools.ccswitch.pool import Pool
from fleettools.core import files, paths, store, words
from fleettools.core.command import command, dry_run, progress
from fleettools.core.verdict import Answer, CouldNotLook, Refused, WrongUsage
from fleettools.observe import address, arguments, caller, pulse
from fleettools.observe.binding import Way
from fleettools.observe.roster import Session
from fleettools.records import accounts
from fleettools.records.markers import ASKED_TO_MOVE, HELD
from fleettools.records.session import Departure


def check_consent(known: Pool, way: str) -> None:
    """Moving between accounts is the person's decision, made once or each time."""
    if not known.rules.auto_move and caller.session():
        raise Refused(f"{way}, but {sweep.OFF}")


@command(example="ccswitch switch-me", name="switch-me")
@arguments.sid_option
@dry_run
def switch_me(sid: str | None, dry_run: bool) -> Answer:
    """Move a session to the best other account, and say in which way.

    One that runs through a link moves at once. Any other is restarted when its turn has ended.
    """
    session = address.live_or_own(sid)
    with sweep.lock():
        known = Pool()
        case = Case(pulse.read(session), known.binding_of(session), Cause.ASKED)
        live = case.bound.way is Way.LIVE
        way = (
            "it can be moved live"
            if live
            else f"it needs a restart to move, since {case.bound.why}"
        )
        if case.bound.way is Way.NEVER:
            raise Refused(f"it cannot be moved: {case.bound.why}")
        if not dry_run:
            check_consent(known, way)
        mover.find_target(case, known, measure=not dry_run)
        if not case.target:
            raise (CouldNotLook if known.problems else Refused)(
                f"{way}, but {case.obstacle}", **case.facts()
            )
        if (
            move.way(case.bound, case.target.name) is Way.RESTART
            and case.reading.pulse.state.in_turn
        ):
            if not dry_run:
                ASKED_TO_MOVE.add(track.record_of(session).thread)
                files.touch(paths.jobs("ccswitch", "due"))
            later = (
                f"it {'would' if dry_run else 'will'} be exited and resumed once its turn has ended"
            )
            return Answer(f"OK {way}; {later}", **case.facts())
        mover.carry_out(case, known, dry_run=dry_run)
        if not case.remedy:
            raise Refused(f"{way}, but {case.obstacle}", **case.facts())
        if case.stopper and not dry_run:
            mover.wake(case, "You are on another account now.")
    return Answer(
        words.one_line(f"OK {session.name} {case.remedy}"), notes=case.notes, **case.facts()
    )


@command(example="ccswitch hold --sid fix-login")
@arguments.sid_option
@click.option("--release", is_flag=True, help="Let it be moved again.")
@dry_run
def hold(sid: str | None, release: bool, dry_run: bool) -> Answer:
    """Keep a session on the account that it is on."""
    session = address.live_or_own(sid)
    if not dry_run:
        (HELD.remove if release else HELD.add)(track.record_of(session).thread)
    said = (
        f"OK {session.name} {'would be' if dry_run else 'is'} {'released' if release else 'held'}"
    )
    return Answer(words.one_line(said), **session.facts(), held=not release)


@command(example="ccswitch adopt --all")
@arguments.uuid(required=False)
@click.option("--all", "all_", is_flag=True, help="Every session that runs through no link.")
@dry_run
def adopt(target: str | None, all_: bool, dry_run: bool) -> Answer:
    """Exit and resume idle sessions in their own panes, so that they can be moved live.

    A shell that the session was typed into ends, and so must be running nothing else.
    """
    if all_ == (target is not None):
        raise WrongUsage("give either a UUID or --all")
    if not accounts.added():
        raise Refused("there is no account to move to; add one with: ccswitch login NAME")
    if not dry_run:
        caller.insist_on_no_session("ccswitch adopt")
    with sweep.lock():
        known = Pool()
        pinned = [s for s, bound in known.bound if bound.way is Way.RESTART and s.kind != "print"]
        return rounds.one_by_one(
            pinned if target is None else [address.live(target)],
            partial(_adopt, known=known, dry_run=dry_run),
            field="adopted",
            outcome=f"{'would be' if dry_run else 'are'} movable",
            problems=known.problems,
        )


def _adopt(session: Session, known: Pool, *, dry_run: bool) -> str:
    """It stays on its account, if that takes a link."""
    if (bound := known.binding_of(session)).way is Way.LIVE:
        return "is movable already"
    if bound.way is Way.NEVER:
        raise Refused(bound.why)
    linkable = [seat.name for seat in known.ranked(None) if pool.takes_a_link(seat.name)]
    if not linkable:
        raise Refused("every account's login is in the Keychain; see ccswitch mint")
    name = bound.account if bound.account in linkable else linkable[0]
    if name != bound.account and session.lineage and session.lineage.thread in HELD.all():
        raise Refused("it is held, and its own account takes no link")
    if dry_run:
        restart.check(session, take_shell=True)
        return f"would be resumed on {name}"
    progress(f"Adopting {session.name}")
    with store.editing(mover.history_path(track.record_of(session).thread), mover.History) as past:
        past.restarting_to = name  # so that the next sweep finishes it, should this be cut off
    restart.restart(session, Departure.MOVED, name, take_shell=True)
    known.seat(name).sessions += name != bound.account
    journal.decided(f"adopted; on {known.seat(name).numbers()}", session.sid)
    return f"is resumed on {name}"
