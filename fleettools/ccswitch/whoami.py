"""`ccswitch whoami`."""

from __future__ import annotations

from fleettools.core.command import command
from fleettools.core.verdict import Answer, CouldNotLook, Refused
from fleettools.observe import binding, caller


@command(example="ccswitch whoami")
def whoami() -> Answer:
    """Print the account of the session that you are in, from its own process."""
    if not (session := caller.session()):
        raise Refused("this is not inside a session; for the others, see fleet status")
    bound = binding.of_session(session)
    if not bound.account:
        raise CouldNotLook(f"its account cannot be told: {bound.why}")
    return Answer(bound.account, account=bound.account, way=bound.way, sid=session.sid)
