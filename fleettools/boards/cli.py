"""`fleet board`."""

from fleettools.core.command import Menu

_HERE = "fleettools.boards"

board = Menu(
    "board",
    "Count, plan and keep a board, whose items are done when their pull requests merge.\n\n"
    "BOARD is a name from boards.known, a file in a checkout, or REPOSITORY#[BRANCH:]FILE.",
    example="fleet board finisher launch",
    finisher=f"{_HERE}.finisher:finisher",
    updater=f"{_HERE}.updater:updater",
    refresh_tracker=f"{_HERE}.tracker:refresh_tracker",
    cleaner=f"{_HERE}.cleaner:cleaner",
    optimizer=f"{_HERE}.optimizer:optimizer",
    slacker=f"{_HERE}.slacker:slacker",
    replay_authored=f"{_HERE}.replay:replay_authored",
    driver_setup=f"{_HERE}.driver:driver_setup",
)
