"""Serving a WSGI application to this machine alone."""

from __future__ import annotations

import json
from socketserver import ThreadingMixIn
from typing import Any, NoReturn
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server

from fleettools.core.command import wants_json
from fleettools.core.verdict import Refused

ADDRESS = "127.0.0.1"


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True
    request_queue_size = 128


class _Quiet(WSGIRequestHandler):
    timeout = 30

    def log_message(self, format: str, *args: Any) -> None:
        """A request's line can hold a token."""


def serve(app: Any, port: int, path: str = "/") -> NoReturn:
    """Print its address, and serve until interrupted."""
    try:
        server = make_server(ADDRESS, port, app, _Server, _Quiet)
    except OSError as error:
        raise Refused(f"cannot listen on port {port}: {error.strerror}") from error
    url = f"http://{ADDRESS}:{server.server_port}{path}"
    said = json.dumps({"verdict": "ok", "url": url}) if wants_json() else f"OK serving {url}"
    print(said, flush=True)
    with server:
        server.serve_forever()
    raise AssertionError("nothing shuts it down")
