"""The listener. A webhook only says where to look: what is told is still read from GitHub."""

from __future__ import annotations

import hmac
import os
import secrets
import threading
from contextlib import suppress
from typing import Any, NoReturn

import bottle
import msgspec

from fleettools.core import files, loopback, paths, store, words
from fleettools.core.command import say
from fleettools.core.log import log, logged
from fleettools.core.verdict import CouldNotLook
from fleettools.github.subscriptions import record
from fleettools.github.subscriptions.record import TOOL, Subscription
from fleettools.github.subscriptions.sweep import Sweep

MOST_BYTES = 2**20
REMEMBER = 30 * 86400


class _Part(msgspec.Struct):
    full_name: str = ""
    number: int | None = None
    head_sha: str | None = None


class _Payload(msgspec.Struct):
    repository: _Part = msgspec.field(default_factory=_Part)
    pull_request: _Part = msgspec.field(default_factory=_Part)
    check_run: _Part = msgspec.field(default_factory=_Part)
    sha: str | None = None

    def concerns(self, subscription: Subscription) -> bool:
        """A check names no pull request that is from a fork, but it names the commit."""
        return self.repository.full_name.lower() == subscription.repo and (
            self.pull_request.number == subscription.number
            or subscription.seen.head in (self.check_run.head_sha, self.sha)
        )


class _Errands:
    """One thread looks, so that a burst of webhooks for one pull request costs one or two looks."""

    def __init__(self) -> None:
        self._waiting: list[_Payload] = []
        self._changed = threading.Condition()
        threading.Thread(target=self._work, daemon=True).start()

    def add(self, payload: _Payload) -> None:
        with self._changed:
            self._waiting.append(payload)
            self._changed.notify()

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting)
                taken, self._waiting = self._waiting, []
            with suppress(CouldNotLook), logged(TOOL, "HOOK"):
                subscriptions = record.load_all()[0]
                Sweep().look_at(x for x in subscriptions if any(p.concerns(x) for p in taken))
                files.prune(paths.jobs(TOOL, "deliveries"), REMEMBER)


def serve(port: int) -> NoReturn:
    secret, errands, app = _secret(), _Errands(), bottle.Bottle()

    def receive(_path: str = "") -> Any:
        status, why = _admit(bottle.request, secret, errands)
        log(TOOL, f"HOOK {status} {why}")
        return bottle.HTTPResponse(f"{why}\n", status, {"Content-Type": "text/plain"})

    app.route(["/", "/<_path:path>"], "POST", receive)
    loopback.serve(app, port)


def _secret() -> bytes:
    path = paths.home("fleet-webhook-secret")
    if files.read(path) is None:
        files.replace(path, secrets.token_hex(32).encode())
        say(f"Give GitHub the secret in {words.short_path(path)}")
    if not (secret := (files.read_text(path, 4096) or "").strip()):
        raise CouldNotLook(f"{path} is empty, and anybody could sign with that; remove it")
    return secret.encode()


def _admit(request: Any, secret: bytes, errands: _Errands) -> tuple[int, str]:
    if not (length := request.get_header("Content-Length", "")).isdecimal():
        return 411, "its length is not given"
    if len(length) > 9 or int(length) > MOST_BYTES:
        return 413, f"it is over {MOST_BYTES:,} bytes"
    body = request.environ["wsgi.input"].read(int(length))
    signature = hmac.new(secret, body, "sha256").hexdigest()
    given = request.environ.get("HTTP_X_HUB_SIGNATURE_256", "").encode()
    if not hmac.compare_digest(given, f"sha256={signature}".encode()):
        return 401, "its signature is wrong"
    try:
        payload = store.parse(body, _Payload, "it")
    except CouldNotLook:
        return 400, "it is not an event; the webhook's content type must be application/json"
    # Its delivery id is not signed, so a replay could carry a new one.
    files.make_folder(folder := paths.jobs(TOOL, "deliveries"))
    try:
        os.close(files.private(f"{folder}/{signature}", os.O_CREAT | os.O_EXCL))
    except FileExistsError:
        return 409, "it has been taken before"
    errands.add(payload)
    return 202, "it is taken"
