"""What a session does with a message from outside, by Claude Code's own order of settings."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from typing import Any

import msgspec

from fleettools.core import paths, store
from fleettools.core.verdict import CouldNotLook, Refused
from fleettools.observe import flags
from fleettools.observe.roster import Session

SETTING = "crossSessionInbound"
_STRICTNESS = ["accept", "hold", "refuse"]
_MANAGED = (
    "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
)


class Source(msgspec.Struct, frozen=True):
    name: str
    values: dict[str, Any]

    @property
    def inbound(self) -> str | None:
        """Claude Code holds messages when it does not know the value."""
        value = self.values.get(SETTING)
        return value if value is None or value in _STRICTNESS else "hold"


class Policy(msgspec.Struct, frozen=True):
    value: str | None
    source: str
    starts_in_bypass: bool
    may_bypass: bool
    choice: Source | None
    """The person's own `hold` or `refuse`, wherever it stands and whatever overrides it."""

    def obstacle(self, bypassing: bool) -> str | None:
        """Why a message would not reach the model, with the setting to change."""
        if self.value in ("hold", "refuse"):
            return f'it would {self.value} messages: {SETTING} is "{self.value}" in {self.source}'
        if self.value is None and bypassing:
            return (
                "it bypasses permission prompts, so it would hold messages; start it with"
                f' --accept-messages, or set {SETTING} to "accept" in {paths.home("settings.json")}'
            )
        return None


def policy(cwd: str, arguments: Sequence[str]) -> Policy:
    managed = _file(os.path.join(_MANAGED, "managed-settings.json"))
    given = from_flag(cwd, arguments)
    user = _file(paths.home("settings.json"))
    folder = [_file(os.path.join(cwd, ".claude", f"settings{x}.json")) for x in (".local", "")]
    folder = [source for source in folder if source.name != user.name]

    # The first of these three decides; a folder's own settings can only make that stricter.
    deciding = next((source for source in (managed, given, user) if source.inbound), None)
    for source in folder:
        current = _STRICTNESS.index(deciding.inbound or "") if deciding else 0
        if _STRICTNESS.index(source.inbound or "accept") > current:
            deciding = source

    sources = (managed, given, *folder, user)
    defaults = [s.values.get("permissions") for s in sources]
    default = next(
        (d["defaultMode"] for d in defaults if isinstance(d, dict) and "defaultMode" in d), None
    )
    mode = flags.value(arguments, "--permission-mode") or default
    bypass = mode == "bypassPermissions" or flags.has(arguments, "--dangerously-skip-permissions")
    return Policy(
        value=deciding.inbound if deciding else None,
        source=deciding.name if deciding else "",
        starts_in_bypass=bypass,
        may_bypass=bypass or flags.has(arguments, "--allow-dangerously-skip-permissions"),
        choice=next((s for s in sources if s.inbound in ("hold", "refuse")), None),
    )


def from_flag(cwd: str, arguments: Sequence[str]) -> Source:
    given = flags.value(arguments, "--settings") or "{}"
    if flags.is_json(given):
        return Source("its --settings", store.parse(given, dict[str, Any], "--settings"))
    if not os.path.exists(path := os.path.join(cwd, given)):
        raise CouldNotLook(f"its --settings file, {path}, is missing")
    return _file(path)


def _file(path: str) -> Source:
    return Source(path, store.read_object(path))


def has_hook(event: str) -> bool:
    hooks = store.read_object(paths.home("settings.json")).get("hooks") or {}
    return "fleet-hook" in str(hooks.get(event))


def insist_on_hook(event: str, what: str, cwd: str = "", arguments: Sequence[str] = ()) -> None:
    """With a session's directory and arguments, also that this session runs the hook."""
    if not has_hook(event):
        raise Refused(f"{what} is a hook, and that is not wired; run fleet up")
    if cause := _skips_hooks(cwd, arguments):
        raise Refused(f"{what} is a hook, and {cause} turns that off")


def insist_it_runs_hook(session: Session, event: str, what: str) -> None:
    session.insist_it_is_wired(what)
    insist_on_hook(event, what, session.cwd, flags.of(session))


def _skips_hooks(cwd: str, arguments: Sequence[str]) -> str | None:
    for flag in ("--bare", "--safe-mode", "--restricted"):
        if flags.has(arguments, flag):
            return flag
    if (wanted := flags.value(arguments, "--setting-sources")) is not None and "user" not in wanted:
        return "--setting-sources without user"
    names = ("settings.local.json", "settings.json") if cwd else ()
    folder = [_file(os.path.join(cwd, ".claude", name)) for name in names]
    for source in (from_flag(cwd, arguments), *folder, _file(paths.home("settings.json"))):
        if (off := source.values.get("disableAllHooks")) is not None:
            return f"disableAllHooks in {source.name}" if off else None
    return None
