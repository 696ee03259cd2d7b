"""Rows for a person: a fitted, coloured table on a terminal, and plain columns anywhere else."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence

from fleettools.core.words import one_line


def render(
    headings: Sequence[str],
    rows: Sequence[Sequence[str]],
    styles: Mapping[tuple[str, str], str] | None = None,
    *,
    spare: str = "",
    whole: str = "",
) -> str:
    """`styles` maps a heading and a cell's text to a Rich style.

    On a terminal that is too narrow, the `spare` column is left out, and then the long columns
    wrap, except for the one that must stay `whole` to be copied.
    """
    cells = [[one_line(cell) for cell in row] for row in (headings, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    if not sys.stdout.isatty():
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)

    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    console = Console()
    fits = sum(widths) + 2 * (len(widths) - 1) <= console.width
    shown = {heading: at for at, heading in enumerate(headings) if fits or heading != spare}
    columns = [
        Column(heading, no_wrap=widths[at] <= 12 or heading == whole, overflow="fold")
        for heading, at in shown.items()
    ]
    table = Table(*columns, box=None, pad_edge=False, header_style="dim")
    for row in cells[1:]:
        pairs = [(heading, row[at]) for heading, at in shown.items()]
        table.add_row(*(Text(pair[1], (styles or {}).get(pair, "")) for pair in pairs))
    with console.capture() as captured:
        console.print(table)
    return captured.get().rstrip("\n")
