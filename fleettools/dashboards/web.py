"""The server behind `fleet web`."""

from __future__ import annotations

import json
import os
import secrets
import threading
import time
from typing import Any, NoReturn

import bottle
import msgspec

from fleettools.core import files, loopback, programs, store
from fleettools.core.verdict import CouldNotLook
from fleettools.dashboards.view import Viewer

FRESH_FOR = 1.0


class _Given(msgspec.Struct):
    id: str
    text: str


def serve(port: int) -> NoReturn:
    token = secrets.token_urlsafe(24)
    loopback.serve(_app(token), port, f"/?token={token}")


def _app(token: str) -> Any:
    app, viewer, lock = bottle.Bottle(), Viewer(), threading.Lock()
    latest = (-FRESH_FOR, b"")

    def admit() -> None:
        # Another site can point its own name at this address, but cannot choose the Host header.
        if bottle.request.get_header("Host", "").split(":")[0] not in (
            loopback.ADDRESS,
            "localhost",
        ):
            raise bottle.HTTPResponse("This answers only as localhost.", 403)
        if not secrets.compare_digest(
            bottle.request.query.get("token", "").encode(), token.encode()
        ):
            raise bottle.HTTPResponse("Open the address that fleet web printed.", 403)
        bottle.response.set_header("Cache-Control", "no-store")
        bottle.response.set_header("Referrer-Policy", "no-referrer")
        bottle.response.set_header("X-Content-Type-Options", "nosniff")

    def page() -> str:
        nonce = secrets.token_urlsafe(12)
        inline = f"script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'"
        own = f"default-src 'none'; connect-src 'self'; {inline}"
        bottle.response.set_header(
            "Content-Security-Policy", f"{own}; img-src data:; frame-ancestors 'none'"
        )
        html, style, script = (
            files.read_text(os.path.join(os.path.dirname(__file__), f"page.{kind}")) or ""
            for kind in ("html", "css", "js")
        )
        return html.format(nonce=nonce, style=style, script=script)

    def view() -> bytes:
        nonlocal latest
        with lock:  # many open pages cost no more than one
            if time.monotonic() - latest[0] >= FRESH_FOR:
                latest = (time.monotonic(), msgspec.json.encode(viewer.read()))
        bottle.response.content_type = "application/json"
        return latest[1]

    def answer() -> Any:
        """The one write. It runs the command, which judges for itself whether this is a person."""
        nonlocal latest
        request = bottle.request
        # Another site's page can send a form, but neither this origin nor this type of content.
        if request.get_header("Origin") != f"http://{request.get_header('Host')}":
            raise bottle.HTTPResponse("Only this page may answer.", 403)
        if request.content_type != "application/json" or not 0 < request.content_length < 2**16:
            raise bottle.HTTPResponse("An answer is a short JSON object.", 400)
        try:
            given = store.parse(request.body.read(), _Given, "the answer")
            command = ("blocked", "answer", "--json", "--", given.id, given.text)
            said = programs.run(programs.ours("fleet"), *command, timeout=120, fine=(0, 1, 2, 64))
        except (CouldNotLook, ValueError) as error:
            said = json.dumps({"verdict": "could-not-look", "reason": str(error)})
        latest, bottle.response.content_type = (-FRESH_FOR, b""), "application/json"
        return said

    app.add_hook("before_request", admit)
    app.route("/", callback=page)
    app.route("/view", callback=view)
    app.route("/answer", "POST", answer)
    return app
