"""`fleet board driver-setup`."""

from __future__ import annotations

import os
import time
from contextlib import suppress

import click

from fleettools.act import dispatch
from fleettools.boards import slacker, specialists, status
from fleettools.boards.specialists import FINISHER, SPECIALISTS, Fitness, Trial
from fleettools.core import programs, table
from fleettools.core.command import command, dry_run
from fleettools.core.verdict import Answer, CouldNotLook, Failure, Refused, Verdict, WrongUsage
from fleettools.observe import address, caller, owner
from fleettools.records import schedule
from fleettools.records import task as tasks
from fleettools.records.board import places, setup
from fleettools.records.board.setup import Setup

_NAMES = click.Choice(list(SPECIALISTS), case_sensitive=False)


@command(example="fleet board driver-setup launch --board plans/launch.toml --off slacker --start")
@click.argument("slug")
@click.option("--board", help="By default, the one that it has, or the known board named SLUG.")
@click.option("--off", multiple=True, type=_NAMES, help="Turn one off. Give it once for each.")
@click.option("--on", multiple=True, type=_NAMES, help="Turn one on again.")
@click.option("--start", is_flag=True, help="Hold the task SLUG to the board, if all is ready.")
@dry_run
def driver_setup(
    slug: str,
    board: str | None,
    off: tuple[str, ...],
    on: tuple[str, ...],
    start: bool,
    dry_run: bool,
) -> Answer:
    """Show a driver's specialists, each tried against the real thing: exit 1 if one is bad.

    It exits 2 if one could not be checked. Until --start has passed, no session can take the task.
    """
    tasks.check_new_slug(slug)
    if FINISHER in off:
        raise Refused("the finisher is always on: it is what says that the driver is done")
    with tasks.locked(slug):
        earlier = setup.load(slug)
        wanted = Setup(slug, board or (earlier.board if earlier else slug))
        if not (board or earlier or slug in places.located()):
            raise WrongUsage(f"give --board, since no known board is named {slug}")
        wanted.off = sorted({*(earlier.off if earlier else ()), *off} - {*on})
        trial = Trial(wanted.board)
        with suppress(CouldNotLook):
            wanted.board = trial.place.written
        rows = specialists.table(trial, wanted.off)
        found = {row.fitness for row in rows}
        unsure = Verdict.COULD_NOT_LOOK if Fitness.UNCHECKED in found else Verdict.OK
        verdict = Verdict.REFUSED if Fitness.BAD in found else unsure
        is_started = bool(earlier and earlier.started_at)
        starts = start and verdict is Verdict.OK and not dry_run
        if starts:
            _start(wanted, earlier, trial)
        elif not (dry_run or is_started):
            setup.save(wanted)
    notes = _set_going(wanted, trial) if starts else []
    if is_started and not starts and (board or off or on):
        notes.append("It has been started, so a change takes effect only with --start.")
    state = "is started" if starts or is_started else "is not started"
    if verdict is not Verdict.OK:
        state += "; mend what is not ready, or turn it --off"
    elif not (starts or is_started):
        state += "; all is ready for --start"
    cells = [[row.name, row.fitness, row.detail] for row in rows]
    return Answer(
        f"{verdict.heading} the set-up of {slug} {state}\n"
        + table.render(["SPECIALIST", "STATE", "POINTS AT"], cells),
        verdict=verdict,
        notes=notes,
        slug=slug,
        started=starts or is_started,
        specialists=[row._asdict() for row in rows],
    )


def _start(wanted: Setup, earlier: Setup | None, trial: Trial) -> None:
    slug, name, session = wanted.slug, trial.place.name, caller.session()
    goal = f"You are the driver of the board {name}: see the skill fleet-driver. Finish every item."
    if not ((task := tasks.load(slug)) and task.is_open):
        task, earlier = dispatch.draft(slug, goal, os.getcwd()), None
    owner.check_not_superseded(task, session)
    statuses = trial.derived.statuses
    wanted.promised = [item for item in statuses if statuses[item] is not status.Status.CANCELLED]
    if (
        caller.is_for_a_session() and earlier and earlier.started_at
    ):  # only a person moves the finish line
        if places.name_of(earlier.board) != name:
            raise Refused(f"{slug} is held to {earlier.board}, and only a person changes that")
        wanted.promised = [*dict.fromkeys(earlier.promised + wanted.promised)]
    task.goal, wanted.started_at = task.goal or goal, time.time()
    dispatch.freeze(task, [dispatch.check_from(f"board:{name}")])
    places.make_known(trial.place)
    tasks.save(task)
    tasks.register(slug, caller.described(session), task.epoch, f"it is held to the board {name}")
    setup.save(wanted)


def _set_going(started: Setup, trial: Trial) -> list[str]:
    slug, notes = started.slug, []
    if "slacker" not in started.off:  # its first sight is now, so that no closure is missed
        notes += slacker.announce(trial.place, trial.copy.draft.board, trial.derived).notes
    notes += schedule.reload()
    try:
        address.live(slug)
        gate = ("arm", "--task", slug, "--sid", slug)
        programs.run(programs.ours("drive-gate"), *gate, timeout=60)
    except address.NotLive:
        notes.append(f"Next: start-operator {slug}, or inside a session, operator-here {slug}")
    except Failure as failure:
        notes.append(f"Its gate is not armed: {failure}")
    return notes
