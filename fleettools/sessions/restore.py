"""`fleet restore`: bring back what a reboot, or the death of tmux, cut off."""

from __future__ import annotations

import time

import click
import msgspec

from fleettools.act import launch, resume, speak
from fleettools.core import files, paths, settings, words
from fleettools.core.command import command, dry_run, progress
from fleettools.core.verdict import Answer, Failure, TurnedAway, Verdict, WrongUsage
from fleettools.observe import caller, lost, roster, transcript
from fleettools.records import session as records
from fleettools.records.session import SessionRecord

CARRY_ON = (
    "This session was cut off in the middle of a turn, when its machine or tmux stopped. Check what"
    " your last step completed before you repeat it, then carry on."
)


class Outcome(msgspec.Struct):
    sid: str
    name: str
    mid_turn: bool = False
    restored: bool = False
    continued: bool = False
    pane: str | None = None
    reason: str | None = None

    def line(self) -> str:
        how = "; told to carry on" if self.continued else "; cut off mid-turn" * self.mid_turn
        what = "back, but needs you" if self.restored else "NOT RESTORED"
        why = f": {what}: {self.reason}" if self.reason else how
        return words.one_line(f"{self.name} {self.sid}{why}")


@command(example="fleet restore --continue")
@click.option("--continue", "carry_on", is_flag=True, help="Wake those that were mid-turn.")
@click.option("--forget", is_flag=True, help="Stop offering them. Each can still be resumed.")
@dry_run
def restore(carry_on: bool, forget: bool, dry_run: bool) -> Answer:
    """Bring back the conversations that a reboot or the death of tmux cut off.

    They start one at a time, under the cap, in their tmux sessions and windows. Those for which
    there is no room stay on offer.
    """
    if forget and carry_on:
        raise WrongUsage("give --continue or --forget, not both")
    if not dry_run:
        caller.insist_on_no_session("fleet restore")
    with files.locked(paths.jobs("sessions", "locks", "restore")):
        gone, problems = lost.conversations(roster.read())
        if forget:
            if not dry_run:
                records.give_up_on(gone)
            said = f"OK {'would forget' if dry_run else 'forgot'} {len(gone)}"
            return Answer.seen(said, problems, forgotten=[record.sid for record in gone])
        outcomes, failures = _restore_all(gone, carry_on=carry_on, dry_run=dry_run)
    back = sum(outcome.restored or not outcome.reason for outcome in outcomes)
    verdict = min((failure.verdict for failure in failures), default=Verdict.OK)
    if verdict is Verdict.TURNED_AWAY and back:
        verdict = Verdict.REFUSED  # 75 promises that nothing was started
    summary = f"{'would restore' if dry_run else 'restored'} {back} of {len(gone)} conversations"
    lines = map(Outcome.line, outcomes)
    return Answer.headed(summary, lines, problems, verdict=verdict, sessions=outcomes)


def _restore_all(
    gone: list[SessionRecord], *, carry_on: bool, dry_run: bool
) -> tuple[list[Outcome], list[Failure]]:
    stagger = settings.load(settings.Restore).stagger.seconds
    outcomes = [Outcome(record.sid, record.name) for record in gone]
    failures: list[Failure] = []
    pause = 0.0
    for at, (record, outcome) in enumerate(zip(gone, outcomes, strict=True)):
        try:
            plan = resume.plan(record.sid)
            outcome.mid_turn = transcript.tail(transcript.find(record.sid, record.cwd)).mid_turn
            outcome.continued = carry_on and outcome.mid_turn
            plan = msgspec.structs.replace(
                plan,
                socket=record.tmux_socket,
                place=record.place,
                prompt=speak.as_wake(CARRY_ON, "fleet restore") if outcome.continued else None,
            )
            if dry_run:
                launch.rehearse(plan, ahead=at - len(failures))
                continue
            time.sleep(pause)
            progress(f"Restoring {record.name}")
            outcome.pane, outcome.restored = resume.resume(plan).pane.id, True
            pause = stagger
        except Failure as failure:
            outcome.reason, outcome.continued = str(failure), False
            if launch.left_running(failure):
                outcome.pane, outcome.restored = str(failure.data["pane"]), True
            failures.append(failure)
            pause = 0 if isinstance(failure, TurnedAway) else stagger
    return outcomes, failures
