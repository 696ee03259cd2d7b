"""`session-cap`."""

from fleettools.act import admit
from fleettools.core.command import command, group
from fleettools.core.verdict import Answer


@command(example="session-cap check; [ $? -eq 1 ] && echo 'the fleet is full'")
def check() -> Answer:
    """Say whether one more session may start: exit 0 yes, 1 no, 2 could not look."""
    admission = admit.check()
    return Answer(admission.headline, verdict=admission.verdict, **admission.facts())


session_cap = group("session-cap", "Keep the fleet within this machine's memory.", check)
