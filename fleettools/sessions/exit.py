"""`session-exit`."""

from __future__ import annotations

from fleettools.act import elsewhere, leave
from fleettools.core import words
from fleettools.core.command import command, dry_run
from fleettools.core.verdict import Answer
from fleettools.observe import address, arguments


@command(example="session-exit fix-login")
@arguments.uuid()
@elsewhere.host_option
@dry_run
def session_exit(target: str, host: str | None, dry_run: bool) -> Answer:
    """Have a session leave by its own exit path.

    It can be resumed afterwards. It refuses a session that is working, or has a draft, a dialog,
    background work or a cron.
    """
    if elsewhere.is_meant(host):
        elsewhere.hand_over(host)
    session = address.live(target)
    if dry_run:
        leave.check(session)
        text = f"OK {session.name} would be asked to leave"
    else:
        leave.leave(session)
        text = f"OK {session.name} has left; to bring it back: session-resume {session.sid}"
    return Answer(words.one_line(text), **session.facts())
