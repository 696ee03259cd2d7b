"""`ccswitch`."""

from fleettools.core.command import Menu

_HERE = "fleettools.ccswitch"

ccswitch = Menu(
    "ccswitch",
    "Run sessions on whichever of your own accounts has room.",
    example="ccswitch list",
    login=f"{_HERE}.sign_in:login",
    mint=f"{_HERE}.sign_in:mint",
    remove=f"{_HERE}.sign_in:remove",
    list=f"{_HERE}.listing:list_",
    best=f"{_HERE}.listing:best",
    whoami=f"{_HERE}.whoami:whoami",
    preflight=f"{_HERE}.probe:preflight",
    exec=f"{_HERE}.start:exec_",
    adopt=f"{_HERE}.by_hand:adopt",
    auto=f"{_HERE}.sweep:auto",
    switch_me=f"{_HERE}.by_hand:switch_me",
    hold=f"{_HERE}.by_hand:hold",
    switch_drill=f"{_HERE}.drills:switch_drill",
    walled_drill=f"{_HERE}.drills:walled_drill",
    snapshot=f"{_HERE}.snapshot:snapshot",
    usage=f"{_HERE}.usage:usage",
    pace=f"{_HERE}.pace:pace",
    doctor=f"{_HERE}.doctor:doctor",
    config=f"{_HERE}.config:config",
)
