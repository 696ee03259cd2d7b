"""`session-cap check`."""

from fleettools.act import admit
from fleettools.core.command import command
from fleettools.core.verdict import Answer


@command(example="session-cap check; [ $? -eq 1 ] && echo 'the fleet is full'")
def check() -> Answer:
    """Say whether one more session may start: exit 0 yes, 1 no, 2 could not look."""
    found = admit.check()
    return Answer(found.headline, verdict=found.verdict, reason=found.reason, **found.facts())
