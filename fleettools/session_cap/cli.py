"""`session-cap`."""

from fleettools.core.command import Menu

session_cap = Menu(
    "session-cap",
    "Keep the fleet within this machine's memory.",
    example="session-cap expire -n",
    check="fleettools.session_cap.check:check",
    expire="fleettools.session_cap.expire:expire",
    orphans="fleettools.session_cap.orphans:orphans",
    pin="fleettools.session_cap.pin:pin",
    reap="fleettools.session_cap.reap:reap",
    unpin="fleettools.session_cap.pin:unpin",
)
