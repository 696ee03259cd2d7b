"""`fleet systems`."""

from __future__ import annotations

from collections import Counter

import click

from fleettools.core import alerts, table, words
from fleettools.core.command import command
from fleettools.core.incidents import Finding
from fleettools.core.log import log
from fleettools.core.verdict import Answer, Verdict, WrongUsage
from fleettools.systems import catalog
from fleettools.systems.catalog import Row
from fleettools.systems.signals import State

COLOURS = {
    State.DOWN: "bold red",
    State.STALE: "bold yellow",
    State.UNKNOWN: "red",
    State.OK: "green",
    State.OFF: "dim",
}


@command(example="fleet systems host-headroom")
@click.argument("id_", metavar="[ID]", required=False)
@click.option(
    "--catalog",
    "only",
    type=click.Path(exists=True, dir_okay=False, resolve_path=True),
    help="This file, instead of ours and yours.",
)
@click.option("--tell", is_flag=True, help="Alert on what has stopped, as the job does; exit 0.")
def systems(id_: str | None, only: str | None, tell: bool) -> Answer:
    """Say whether each job is alive: exit 0 yes, 1 if one is stale or down, 2 if one is unknown."""
    if tell and (id_ or only):
        raise WrongUsage("--tell is for the whole of the usual catalogs")
    rows, problems = catalog.evaluate(only)
    if id_ is not None:
        if not (chosen := [row for row in rows if row.id == id_]) and not problems:
            raise WrongUsage(
                f"there is no system {id_!r}; there are {words.some([r.id for r in rows], 30)}"
            )
        rows = chosen
    counts = Counter(row.state for row in rows)
    answer = Answer.seen(
        "", problems if rows or problems else ["the catalog has no system"], systems=rows
    )
    if counts[State.DOWN] or counts[State.STALE]:
        answer.verdict = Verdict.REFUSED
    elif counts[State.UNKNOWN]:
        answer.verdict = Verdict.COULD_NOT_LOOK
    summary = ", ".join(f"{number} {state}" for state, number in counts.items()) or "no system"
    if tell:
        log("systems", f"SYSTEMS {summary}")
        answer.notes += _tell(rows, problems)
        answer.verdict = Verdict.OK
    styles = {("STATE", state.value): colour for state, colour in COLOURS.items()}
    cells = [(row.id, row.state, row.reason) for row in rows]
    body = (
        _in_full(rows[0])
        if id_ and rows
        else table.render(("SYSTEM", "STATE", "WHY"), cells, styles)
    )
    answer.text = f"{answer.verdict.heading} {summary}" + f"\n{body}" * bool(rows)
    return answer


def _in_full(row: Row) -> str:
    lines = [f"{row.id}: {row.title}" if row.title else row.id]
    lines += [f"{signal['state']}: {signal['text']}" for signal in row.signals]
    lines += [f"detail: {words.short_path(row.detail)}"] if row.detail else []
    return "\n  ".join(map(words.one_line, lines))


def _tell(rows: list[Row], problems: list[str]) -> list[str]:
    alive = {row.id for row in rows if row.state is State.OK}
    findings = [
        Finding(text, alerts.line("A catalog cannot be read; run fleet systems", text))
        for text in problems
    ]
    for row in rows:
        line = alerts.line(
            f"The system {row.id} is {row.state}; see fleet systems {row.id}", row.reason
        )
        if row.state is State.UNKNOWN:  # neither an all-clear, nor news unless it lasts
            findings.append(Finding(row.id, line, after=3600))
        elif row.state in (State.DOWN, State.STALE) and row.told_by not in alive:
            findings.append(Finding(row.id, line))
    alerts.report({"systems": findings})
    return alerts.send()
