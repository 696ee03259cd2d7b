"""`fleet soak`."""

from __future__ import annotations

import random
import shutil
import signal
import tempfile
from pathlib import Path

import click
import msgspec

from fleettools.core import files, table, words
from fleettools.core.command import command, progress, seconds
from fleettools.core.verdict import Answer, Verdict, WrongUsage
from fleettools.rehearsal.github.server import GitHub
from fleettools.rehearsal.sandbox import Sandbox
from fleettools.rehearsal.soak import transcripts
from fleettools.rehearsal.soak.audit import Audit, Result
from fleettools.rehearsal.soak.fleet import Fleet
from fleettools.rehearsal.soak.projects import Projects
from fleettools.rehearsal.soak.run import Soak

Counts = dict[str, dict[str, int]]


@command(example="fleet soak --seed 7 --for 5m")
@click.option("--seed", type=int, metavar="N", help="For the same choices as an earlier run.")
@click.option("--for", "length", default="30m", callback=seconds, metavar="T", help="Default: 30m.")
@click.option("--sessions", default=20, type=click.IntRange(2), metavar="N", help="Default: 20.")
@click.option("--cap", default=15, type=click.IntRange(1), metavar="N", help="Default: 15.")
@click.option("--keep", is_flag=True, help="Keep the evidence even if all is well.")
def soak(seed: int | None, length: float, sessions: int, cap: int, keep: bool) -> Answer:
    """Work a fleet in a sandbox while things go wrong at random, and audit what came of it.

    It needs gh, and no account. It exits 1 if an invariant was broken, and 2 if too little
    happened to judge; either way it keeps the evidence.
    """
    if sessions <= cap:
        raise WrongUsage("--sessions must be more than --cap, or the cap is never tried")
    seed = random.randrange(10**6) if seed is None else seed
    progress(f"The seed is {seed}")
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    with Sandbox() as box, GitHub(box) as github:
        fleet = Fleet(box, seed, sessions, cap)
        (run := Soak(fleet, projects := Projects(fleet, github), seed, length)).run()
        box.end_processes()
        projects.take_stock()
        results, seen = _audit(fleet), _seen(fleet)
        verdict, reason = judge(results, run.untried())
        evidence = _keep_evidence(fleet) if verdict or keep else None
    actions, faults = ({a.name: run.tally.of(a.name) for a in x} for x in (run.actions, run.faults))
    kept = f"; the evidence is in {evidence}" if evidence else ""
    parts = [
        f"{verdict.heading} {reason}, with seed {seed}{kept}",
        _results_table(results),
        _counts_table("ACTION", actions),
        _counts_table("FAULT", faults),
        f"Seen: {_listed(seen)}",
    ]
    return Answer(
        "\n\n".join(parts),
        verdict=verdict,
        reason=reason,
        seed=seed,
        invariants=results,
        actions=actions,
        faults=faults,
        seen=seen,
        evidence=evidence,
    )


def judge(results: list[Result], untried: list[str]) -> tuple[Verdict, str]:
    if broken := [result.invariant for result in results if result.broken]:
        return Verdict.REFUSED, f"broken: {'; '.join(broken)}"
    if gaps := [*untried, *(result.invariant for result in results if not result.checked)]:
        return Verdict.COULD_NOT_LOOK, f"too little happened to judge; untried: {'; '.join(gaps)}"
    return Verdict.OK, f"all {len(results)} invariants held"


def _audit(fleet: Fleet) -> list[Result]:
    config = fleet.box.config
    told = {sid: transcripts.read(config, sid) for sid in fleet.conversations()}
    crashes = files.read_text(str(config / "jobs" / "crash" / "crash.log")) or ""
    return Audit(fleet.ledger, told, crashes).results()


def _seen(fleet: Fleet) -> dict[str, int]:
    lives = fleet.ledger.lives
    return {
        "conversations": len(fleet.conversations()),
        "processes": len(lives),
        "starts with the cap unchecked": sum(life.unchecked for life in lives),
        "drafts disturbed": sum(draft.disturbed for draft in fleet.ledger.drafts),
        "limit dialogs left to the person": len(fleet.ledger.limit_dialogs),
        **fleet.model.seen,
    }


def _keep_evidence(fleet: Fleet) -> str:
    folder = Path(tempfile.mkdtemp(prefix="fleet-soak-"))
    (folder / "ledger.json").write_bytes(msgspec.json.format(msgspec.json.encode(fleet.ledger)))
    for name in ("projects", "jobs"):
        if (source := fleet.box.config / name).exists():
            shutil.copytree(source, folder / name, symlinks=True)
    return str(folder)


def _results_table(results: list[Result]) -> str:
    rows = [(each.invariant, str(each.checked), str(len(each.broken))) for each in results]
    broken = [f"  {words.one_line(case)}" for each in results for case in each.broken]
    return "\n".join([table.render(("INVARIANT", "CHECKED", "BROKEN"), rows), *broken])


def _counts_table(heading: str, counts: Counts) -> str:
    rows = [(name, str(sum(each.values())), _listed(each)) for name, each in counts.items()]
    return table.render((heading, "TIMES", "OUTCOMES"), rows)


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{number} {name}" for name, number in counts.items())
