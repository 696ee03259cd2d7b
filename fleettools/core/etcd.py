"""The one door to etcd. Every read is linearizable, so a member that is cut off answers nothing."""

from __future__ import annotations

import os
from base64 import b64decode, b64encode
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from fleettools.core import files, paths, settings, words
from fleettools.core.verdict import CouldNotLook

TIMEOUT = 2.0
"""Seconds for one member. An election takes about one."""

Step = dict[str, Any]


class Value(NamedTuple):
    content: bytes
    revision: int


class Done(NamedTuple):
    succeeded: bool
    revision: int
    read: dict[str, Value]


class Etcd:
    def __init__(self, wanted: settings.Hosts) -> None:
        try:
            from etcd3gw.client import Etcd3Client
        except ImportError as error:
            remedy = "install fleettools[etcd], or in a clone run: FLEET_EXTRA=etcd bin/fleet up"
            raise CouldNotLook(
                f"hosts.etcd is set, and its client is not there; {remedy}"
            ) from error
        self._wanted, self._prefix = wanted, wanted.etcd_prefix
        ca, cert, key = (
            os.path.expanduser(x) or None
            for x in (wanted.etcd_ca, wanted.etcd_cert, wanted.etcd_key)
        )
        last_good = files.read_text(_last_good_path())
        self._members: dict[str, Etcd3Client] = {}
        for written in sorted(wanted.etcd, key=lambda each: each != last_good):
            url = urlsplit(written)
            if wanted.etcd_user and url.scheme != "https":
                raise CouldNotLook(
                    f"hosts.etcd_user is set, and no password is sent to {written} without TLS"
                )
            member = Etcd3Client(
                url.hostname or "", url.port or 2379, url.scheme, ca, key, cert, TIMEOUT, "/v3/"
            )
            member.session.trust_env = False  # a proxy for the internet does not lead to it
            self._members[written] = member

    def get(self, key: str, *, under: bool = False) -> Step:
        """With `under`, every key that begins so."""
        end = {"range_end": self._key(f"{key}\x7f")} if under else {}
        return {"request_range": {"key": self._key(key)} | end}

    def put(self, key: str, content: bytes, lease: str = "0") -> Step:
        return {
            "request_put": {
                "key": self._key(key),
                "value": b64encode(content).decode(),
                "lease": lease,
            }
        }

    def delete(self, key: str) -> Step:
        return {"request_delete_range": {"key": self._key(key)}}

    def is_at(self, key: str, revision: int) -> Step:
        """0 for one that is not there."""
        return {"key": self._key(key), "target": "MOD", "result": "EQUAL", "mod_revision": revision}

    def transact(
        self, steps: Sequence[Step], provided: Sequence[Step] = (), otherwise: Sequence[Step] = ()
    ) -> Done:
        said = self._post("kv/txn", {"compare": provided, "success": steps, "failure": otherwise})
        found = (
            kv
            for each in said.get("responses", ())
            for kv in each.get("response_range", {}).get("kvs", ())
        )
        read = {
            b64decode(kv["key"]).decode().removeprefix(self._prefix): Value(
                b64decode(kv.get("value", "")), int(kv["mod_revision"])
            )
            for kv in found
        }
        return Done(said.get("succeeded", False), int(said["header"]["revision"]), read)

    def lease(self, seconds: float) -> str:
        """Keys that are put under it go when that time is up, by etcd's own clock."""
        return str(self._post("lease/grant", {"TTL": max(1, round(seconds))})["ID"])

    def revoke(self, lease: str) -> None:
        self._post("lease/revoke", {"ID": lease})

    def _key(self, key: str) -> str:
        return b64encode(f"{self._prefix}{key}".encode()).decode()

    def _post(self, path: str, body: Step) -> Any:
        """A request that timed out may have gone through, so each must be safe to repeat."""
        from etcd3gw.exceptions import Etcd3Exception

        problems = []
        for url, member in list(self._members.items()):
            try:
                if self._wanted.etcd_user and "Authorization" not in member.session.headers:
                    login = {"name": self._wanted.etcd_user, "password": _password()}
                    token = member.post(member.get_url("auth/authenticate"), json=login)["token"]
                    member.session.headers["Authorization"] = token
                said = member.post(member.get_url(path), json=body)
            except (Etcd3Exception, OSError, ValueError) as error:
                member.session.headers.pop("Authorization", None)
                why = str(getattr(error, "detail_text", None) or error)
                problems.append(f"{url}: {words.one_line(why)[-160:]}")
                continue
            if problems:
                self._members = {url: member} | self._members
                with suppress(CouldNotLook):  # it only saves the next caller a wait
                    files.replace(_last_good_path(), url.encode(), durable=False)
            return said
        raise CouldNotLook(f"etcd does not answer: {'; '.join(problems)}")


def _last_good_path() -> str:
    return paths.jobs("hosts", "etcd-member")


def _password() -> str:
    path = paths.home("fleet-etcd-password")
    if not (found := (files.read_text(path, 4096) or "").strip()):
        raise CouldNotLook(f"hosts.etcd_user is set, and {path} holds no password")
    return found
