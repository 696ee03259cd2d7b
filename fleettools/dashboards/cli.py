"""`fleet top` and `fleet web`. Their libraries load only when they run."""

from __future__ import annotations

import sys

import click
import msgspec

from fleettools.core.command import command, wants_json
from fleettools.core.verdict import Answer, CouldNotLook, Refused


@command(example="fleet top")
def top() -> Answer:
    """Watch the whole fleet, and act on a session by key. With --json, print its view once."""
    if wants_json():
        from fleettools.dashboards.view import Viewer

        view = Viewer(waits_for_hosts=True).read()
        return Answer.seen("", view.problems, **msgspec.structs.asdict(view))
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise Refused("this takes a terminal; see fleet status")
    from fleettools.dashboards.top import Top

    app = Top()
    app.run()
    if app.return_code:
        raise CouldNotLook("the dashboard crashed")
    return Answer("")


@command(example="fleet web --port 8600")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="By default, a free one.")
def web(port: int) -> Answer:
    """Serve a page of the fleet on loopback, until Ctrl-C. Its address holds a token."""
    from fleettools.dashboards import web as server

    server.serve(port)
