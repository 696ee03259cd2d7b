"""`fleet blocked`."""

from fleettools.core.command import Menu

_HERE = "fleettools.decisions"

blocked = Menu(
    "blocked",
    "Raise a question that holds up a task, answer it, and see that the answer is applied.",
    example="fleet blocked list",
    **{"raise": f"{_HERE}.raising:raise_"},
    list=f"{_HERE}.listing:list_",
    show=f"{_HERE}.listing:show",
    answer=f"{_HERE}.facts:answer",
    applied=f"{_HERE}.facts:applied",
    needs=f"{_HERE}.facts:needs",
    withdraw=f"{_HERE}.facts:withdraw",
    outstanding=f"{_HERE}.backlog:outstanding",
    sweep=f"{_HERE}.backlog:sweep",
)
