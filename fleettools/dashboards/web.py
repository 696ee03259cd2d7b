"""The server behind `fleet web`."""

from __future__ import annotations

import json
import os
import secrets
import threading
import time
from socketserver import ThreadingMixIn
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server

import bottle
import msgspec

from fleettools.core import files
from fleettools.core.verdict import Refused
from fleettools.dashboards.view import Viewer

ADDRESS = "127.0.0.1"
FRESH_FOR = 1.0


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True


class _Quiet(WSGIRequestHandler):
    timeout = 30

    def log_message(self, format: str, *args: Any) -> None:
        """A request's line holds the token."""


def serve(port: int, *, as_json: bool) -> None:
    token = secrets.token_urlsafe(24)
    try:
        server = make_server(ADDRESS, port, _app(token), _Server, _Quiet)
    except OSError as error:
        raise Refused(f"cannot listen on port {port}: {error.strerror}") from error
    url = f"http://{ADDRESS}:{server.server_port}/?token={token}"
    print(json.dumps({"verdict": "ok", "url": url}) if as_json else f"OK serving {url}", flush=True)
    with server:
        server.serve_forever()


def _app(token: str) -> Any:
    app, viewer, lock = bottle.Bottle(), Viewer(), threading.Lock()
    latest = (-FRESH_FOR, b"")

    def admit() -> None:
        # Another site can point its own name at this address, but cannot choose the Host header.
        if bottle.request.get_header("Host", "").split(":")[0] not in (ADDRESS, "localhost"):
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

    app.add_hook("before_request", admit)
    app.route("/", callback=page)
    app.route("/view", callback=view)
    return app
