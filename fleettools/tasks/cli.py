"""`fleet task`."""

from fleettools.core.command import Menu

_HERE = "fleettools.tasks"

task = Menu(
    "task",
    "Hold a task to a contract and to its checks, or record its state.",
    example="fleet task status fix-login",
    list=f"{_HERE}.listing:list_",
    status=f"{_HERE}.listing:status",
    pending=f"{_HERE}.listing:pending",
    done=f"{_HERE}.states:done",
    abandon=f"{_HERE}.states:abandon",
    park=f"{_HERE}.states:park",
    reopen=f"{_HERE}.states:reopen",
    retask=f"{_HERE}.retask:retask",
    note=f"{_HERE}.notes:note",
    event=f"{_HERE}.notes:event",
    register=f"{_HERE}.contracts:register",
    transition=f"{_HERE}.contracts:transition",
    heartbeat=f"{_HERE}.contracts:heartbeat",
    publish=f"{_HERE}.publish:publish",
    ack=f"{_HERE}.contracts:ack",
    accept=f"{_HERE}.acceptance:accept",
    check=f"{_HERE}.acceptance:check",
    review_check=f"{_HERE}.reviews:review_check",
    salvage=f"{_HERE}.salvage:salvage",
)
