"""The server. `gh` reaches it as a proxy for github.localhost, and it passes nothing on."""

from __future__ import annotations

import hashlib
import json
import re
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from fleettools.core import programs
from fleettools.rehearsal.github.repository import Json, Repository
from fleettools.rehearsal.github.routes import ROUTES, Counted, Error, Text
from fleettools.rehearsal.sandbox import Sandbox

TOKEN = "fake-github-token"
API = "http://api.github.localhost"


class GitHub(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, box: Sandbox) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.repos, self.files, self.faults = (
            dict[str, Repository](),
            dict[str, bytes](),
            list[str](),
        )
        self.announcements: list[str] = []
        """What was posted to `announce_to`."""
        self.announce_to = f"json://127.0.0.1:{self.server_port}/"
        self.app = self.repo("acme/app")
        self.asked: list[tuple[str, int]] = []
        """Each request's path, and its status. All but a 304 count against the allowance."""
        self.page_size = 100
        self.before: dict[str, Callable[[], object]] = {}
        """By pattern, what to call before a request with such a path is answered. It may raise."""
        self.cut_off = 0
        (box.bin / "gh").symlink_to(programs.find("gh"))
        proxy = f"http://127.0.0.1:{self.server_port}"
        box.env |= {"GH_HOST": "github.localhost", "HTTP_PROXY": proxy, "GH_TOKEN": TOKEN}
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *details: Any) -> None:
        self.shutdown()
        super().__exit__(*details)

    def check_request(self, route: str, query: dict[str, str], body: Json | None) -> None:
        """The tests hold this, and `reply`, to GitHub's published description."""

    def reply(self, route: str, status: int, given: str) -> bytes:
        return given.encode()

    def repo(self, name: str) -> Repository:
        return self.repos.setdefault(name, Repository(name))

    def fail(self, pattern: str, status: int, message: str = "Not Found", **headers: str) -> None:
        def refuse() -> None:
            raise Error(status, message, **headers)

        self.before[pattern] = refuse

    def limit(self) -> None:
        spent = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(time.time()) + 900)}
        self.fail("", 403, "API rate limit exceeded for user ID 1.", **spent)

    def count(self, pattern: str = "") -> int:
        return sum(bool(re.search(pattern, path)) for path, _ in self.asked)

    def answer(
        self, method: str, path: str, query: dict[str, str], body: Json | None
    ) -> tuple[int, dict[str, str], bytes]:
        """The status, the headers and the content."""
        route, given = _match(method, path)
        self.check_request(route, query, body)
        page, size = int(query.get("page", 1)), min(int(query.get("per_page", 30)), self.page_size)
        given |= {k: v for k, v in query.items() if k not in ("page", "per_page")} | (body or {})
        try:
            for pattern, call in list(self.before.items()):
                if re.search(pattern, path):
                    call()
            repo = self.repos[f"{given.pop('owner', 'acme')}/{given.pop('repo', 'app')}".lower()]
            found, headers = ROUTES[route](repo, **given), dict[str, str]()
        except (Error, KeyError) as raised:
            error = raised if isinstance(raised, Error) else Error(404)
            said = json.dumps({"message": error.message})
            return error.status, error.headers, self.reply(route, error.status, said)
        if isinstance(found, Text):
            self.files[address := f"/files/{len(self.files)}"] = found.content.encode()
            return 302, {"Location": API + address}, b""
        if isinstance(found, list | Counted):
            items = found.items if isinstance(found, Counted) else found
            if len(items) > page * size:
                headers["Link"] = (
                    f'<{API}{path}?{urlencode(query | {"page": page + 1})}>; rel="next"'
                )
            part = items[(page - 1) * size : page * size]
            total = {"total_count": len(items) + self.cut_off}
            found = total | {found.key: part} if isinstance(found, Counted) else part
        content = self.reply(route, 200, json.dumps(found))
        return 200, headers | {"ETag": f'W/"{hashlib.sha256(content).hexdigest()}"'}, content


def _match(method: str, path: str) -> tuple[str, Json]:
    for route in ROUTES:
        if found := re.fullmatch(re.sub(r"{(\w+)}", r"(?P<\1>[^/]+)", route), f"{method} {path}"):
            return route, {name: unquote(value) for name, value in found.groupdict().items()}
    raise AssertionError(f"the stand-in has no route for {method} {path}")


class _Handler(BaseHTTPRequestHandler):
    server: GitHub

    def handle(self) -> None:
        with suppress(ConnectionError):  # its callers get killed
            super().handle()

    def do_POST(self) -> None:
        sent = self.rfile.read(int(self.headers["content-length"]))
        self.server.announcements.append(json.loads(sent)["message"])
        self._send(200, {}, b"")

    def do_GET(self) -> None:
        server, url = self.server, urlsplit(self.path)
        sent = self.rfile.read(int(self.headers.get("content-length", 0)))
        try:
            assert self.path.startswith(f"{API}/"), self.path
            if url.path in server.files:
                return self._send(200, {"Content-Type": "text/plain"}, server.files[url.path])
            assert self.headers["authorization"] == f"token {TOKEN}"
            asked = (url.path, dict(parse_qsl(url.query)), json.loads(sent) if sent else None)
            status, headers, content = server.answer(self.command, *asked)
        except Exception:
            server.faults.append(traceback.format_exc())
            status, headers, content = 500, {}, b"{}"
        if status == 200 and headers["ETag"] == self.headers["if-none-match"]:
            status, content = 304, b""
        server.asked.append((url.path, status))
        return self._send(
            status, {"Content-Type": "application/json; charset=utf-8"} | headers, content
        )

    do_PUT = do_GET

    def _send(self, status: int, headers: dict[str, str], content: bytes) -> None:
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(content))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, format: str, *args: Any) -> None:
        pass
