"""One sweep over every task that has a criterion."""

from __future__ import annotations

import time
from collections import Counter
from contextlib import nullcontext, suppress
from subprocess import TimeoutExpired

from fleettools.core import alerts, freeze, settings, words
from fleettools.core.command import command, dry_run
from fleettools.core.incidents import Finding
from fleettools.core.log import log, logged
from fleettools.core.verdict import Answer, CouldNotLook, Failure, TurnedAway
from fleettools.observe import transcript
from fleettools.records import task as tasks
from fleettools.records import terms
from fleettools.records.markers import PINNED
from fleettools.records.task import Task, TaskState
from fleettools.records.terms import Phase
from fleettools.tasks import acceptance, parent, phases, watches
from fleettools.tasks.supervisor import acting, rule
from fleettools.tasks.supervisor.looking import Look
from fleettools.tasks.supervisor.rule import Act, Step
from fleettools.tasks.watches import Snapshot, Watch

TOOL = "supervise"
ACTS_FOR = 20.0
"""Seconds after which a sweep begins no more, so that its job's time limit cuts nothing off."""
CHECKS_AT_ONCE = 4
SHOWN_FOR = 86400
"""Seconds for which a task that was verified is still shown, and its session asked to leave."""
BLIND_AFTER = 600
MOST_TOLD = 100


@command(example="fleet supervise -n")
@dry_run
def supervise(dry_run: bool) -> Answer:
    """See each task that has checks or owes results through to its end.

    It holds a false claim, resumes and salvages the dead, nudges the stalled, hands over after too
    many rounds, and closes what passes. It exits 0 whatever it finds, and 2 if it could not look.
    """
    with logged(TOOL, "SWEEP"), nullcontext() if dry_run else watches.lock():
        sweep = Sweep(dry_run=dry_run)
        sweep.run()
    acts = Counter(step.act for step in sweep.steps.values() if step.act is not Act.WAIT)
    counts = "".join(f", {number} to {act}" for act, number in acts.items())
    summary = f"{words.count(sweep.scanned, 'task')}, {len(sweep.steps)} supervised{counts}"
    rows = [row for row in sweep.rows if row.slug in sweep.steps]
    lines = (
        f"{row.slug}: {row.note}"
        for row in rows
        if dry_run or sweep.steps[row.slug].act is not Act.WAIT
    )
    steps = {slug: step.act for slug, step in sweep.steps.items()}
    answer = Answer.headed(
        summary,
        map(words.one_line, lines),
        sweep.problems,
        scanned=sweep.scanned,
        tasks=rows,
        acts=steps,
    )
    answer.notes += freeze.notes()
    if not dry_run:
        watches.write_down(Snapshot(time.time(), sweep.rows))
        log(TOOL, f"SWEEP {answer.verdict.heading} {summary}")
        alerts.report({TOOL: sweep.findings})
        answer.notes += alerts.send()
    return answer


class Sweep:
    def __init__(self, *, dry_run: bool) -> None:
        self._rules, self._dry_run = settings.load(settings.Supervise), dry_run
        self._only_looks = dry_run or bool(freeze.notice())
        self._until = time.monotonic() + ACTS_FOR
        self._kept = watches.load(to_change=not dry_run)
        self._watches = self._kept.tasks
        everything, self.problems = tasks.load_all()
        self.scanned, recently = len(everything), time.time() - SHOWN_FOR
        self._tasks = [
            task
            for task in everything
            if task.has_criterion and (task.is_open or (task.verified_at or 0) > recently)
        ]
        self._notes: dict[str, str] = {}
        self._at_work: set[str] = set()
        self._in_a_turn: set[str] = set()
        """These may be writing their results as they go."""
        self.steps: dict[str, Step] = {}
        self.findings: list[Finding] = []
        self.rows: list[phases.Row] = []

    def run(self) -> None:
        if not self.problems:  # or one that cannot be read would get its rounds back
            for slug in self._watches.keys() - {task.slug for task in self._tasks}:
                del self._watches[slug]
        self._visit(self._tasks)
        self._visit(self._check(self._due(Act.CHECK)))
        self._visit(self._due(Act.CLOSE))  # their sessions can now leave
        leased = self._renew()
        for task in self._tasks:
            self.rows.append(row := phases.row(task, leased))
            row.note = self._notes.get(row.slug, "")
            if not self._only_looks:
                with suppress(CouldNotLook):  # the next sweep tries again
                    self._pass_on(task, row)
        self._save()
        blind = "A task cannot be supervised; run fleet supervise -n"
        for problem in self.problems[:MOST_TOLD]:
            self.findings.append(Finding(problem, alerts.line(blind, problem), after=BLIND_AFTER))

    def _due(self, act: Act) -> list[Task]:
        chosen = {slug for slug, step in self.steps.items() if step.act is act}
        return [] if self._only_looks else [task for task in self._tasks if task.slug in chosen]

    def _save(self) -> None:
        if not self._dry_run:
            watches.save(self._kept)

    def _visit(self, some: list[Task]) -> None:
        if not some:
            return
        look = Look(some, self._rules)
        for task in some:
            try:
                if step := self._decide(task, look):
                    self._take(task, step)
            except CouldNotLook as error:
                self.problems.append(f"at {task.slug}: {error}")
                self._notes[task.slug] = error.headline
                self.findings.append(Finding(task.slug, None))

    def _take(self, task: Task, step: Step) -> None:
        self.steps[task.slug], self._notes[task.slug] = step, step.why
        if step.act is Act.WAIT:
            return
        if step.act is Act.TELL:
            self._tell(task, step.why)
        elif step.act is Act.CHECK or self._only_looks or time.monotonic() > self._until:
            self._notes[task.slug] = f"next, {step.act}: {step.why}"
            self.findings.append(Finding(task.slug, None))  # what was told of it is not over yet
        else:
            self._act(task, step)

    def _check(self, due: list[Task]) -> list[Task]:
        """Begin their checks, and wait while there is time. Returns those that were begun."""
        waiting = [task for task in due if not acceptance.is_running(task.slug)]
        begun = waiting[: max(0, CHECKS_AT_ONCE - (len(due) - len(waiting)))]
        for child in [acting.begin_checks(task) for task in begun]:
            with suppress(TimeoutExpired):
                child.wait(max(0, self._until - time.monotonic()))
        return begun

    def _decide(self, task: Task, look: Look) -> Step | None:
        """None for one that nobody is to be working on."""
        if not (began := task.dispatched_at) or task.state is TaskState.AWAITING_HUMAN:
            return None
        watch = self._watches.get(task.slug)
        if not watch or (watch.dispatched_at, watch.thread) != (began, task.thread):
            handed_over = watch.hand_overs if watch and watch.dispatched_at == began else 0
            watch = self._watches[task.slug] = Watch(began, task.thread, hand_overs=handed_over)
        if not task.is_open:
            return self._decide_of_closed(task, look, watch)
        if task.contract and task.contract.phase is Phase.VERIFIED:
            return Step(Act.WAIT, "it is verified, and waits for fleet task ack")
        if not task.thread:  # its worker is no session
            return None
        sight = look.sight(task, watch)
        if sight.state and sight.state.in_turn:
            self._in_a_turn.add(task.slug)
        if sight.state and sight.silent_for < self._rules.stall_after.seconds:
            self._at_work.add(task.slug)
        return rule.decide(sight, watch, self._rules, time.time())

    def _decide_of_closed(self, task: Task, look: Look, watch: Watch) -> Step | None:
        """One that is pinned, was started by hand, or has been put to other use is left alone."""
        if not (reading := look.reading(task)) or not (record := reading.session.lineage):
            return None
        closed_at, path = task.verified_at or 0, transcript.find(record.sid, record.cwd)
        ours = record.launched and record.thread not in PINNED.all()
        if (
            not ours
            or reading.session.process.started_at > closed_at
            or transcript.asked_after(path, closed_at)
        ):
            return None
        return rule.of_the_finished(reading.pulse.state, watch, self._rules, time.time())

    def _act(self, task: Task, step: Step) -> None:
        try:
            done = acting.carry_out(task, step, self._watches[task.slug], self._rules)
            log(TOOL, f"{task.slug}: {done}")
        except TurnedAway as refusal:
            done = f"its {step.act} waits for room: {refusal}"
        except Failure as failure:
            done = f"could not {step.act}: {failure}"
            self._tell(task, done, after=BLIND_AFTER)
        self._notes[task.slug] = done
        self._save()  # a sweep that is cut off must not forget what it has spent

    def _tell(self, task: Task, why: str, after: float = 0) -> None:
        if len(self.findings) < MOST_TOLD:
            text = f"The task {task.slug} needs you; see fleet task status {task.slug}"
            self.findings.append(Finding(task.slug, alerts.line(text, why), after=after))
        elif len(self.findings) == MOST_TOLD:
            self.findings.append(
                Finding("", alerts.line("More tasks need you; see fleet task list"))
            )

    def _renew(self) -> set[str]:
        """A worker that is seen to be at work needs no heartbeat. Returns those with a lease."""
        under_way = {t.slug for t in self._tasks if t.contract and t.contract.phase.under_way}
        held, soon = terms.leases(), time.time() + settings.load(settings.Tasks).lease.seconds / 2
        due = {slug for slug in under_way & self._at_work if held.get(slug, 0) < soon}
        if due and not self._dry_run:
            terms.renew(*due)
        return held.keys() | due

    def _pass_on(self, task: Task, row: phases.Row) -> None:
        """What its parent has not heard: a publication, or results that landed with none."""
        if not task.contract or not (watch := self._watches.get(task.slug)):
            return
        if task.contract.published and not task.contract.announced:
            with tasks.locked(task.slug, timeout=2):
                if tasks.load(task.slug) == task:
                    parent.announce(task)
        elif row.landed and not watch.told_landed and task.slug not in self._in_a_turn:
            parent.tell(
                task,
                f"has all its results, unpublished; see fleet task status {task.slug}",
            )
            watch.told_landed = True
