"""An account's `.claude.json`. It holds an identity, so it is merged into and never shared.

Only keys that are named here are copied, so that no key or identity can travel with them.
"""

from __future__ import annotations

import copy
import json
import re
from contextlib import suppress
from typing import Any

import msgspec

from fleettools.core import files, paths, store
from fleettools.core.verdict import CouldNotLook
from fleettools.records import accounts

Json = dict[str, Any]
_PREFERENCES = re.compile(
    r"has(Completed|Seen|Acknowledged|Used|Ide)\w+|lastOnboardingVersion|lastReleaseNotesSeen|theme"
    r"|editorMode|verbose|auto(Updates|CompactEnabled)|installMethod|preferredNotifChannel"
    r"|bypassPermissionsModeAccepted"
)
_CONSENTS = (
    *("hasTrustDialogAccepted", "hasCompletedProjectOnboarding"),
    *("hasClaudeMdExternalIncludesApproved", "hasClaudeMdExternalIncludesWarningShown"),
)
_LISTS = ("allowedTools", "enabledMcpjsonServers", "disabledMcpjsonServers", "disabledMcpServers")


class _Merged(store.Record):
    servers: dict[str, list[str]] = {}
    """The MCP servers that came from the person's own file, by project; "" is for all projects."""


def path(name: str) -> str:
    return accounts.folder(name, ".claude.json")


def as_the_cli_sees(name: str) -> Json:
    """When it runs as that account through no link."""
    return store.read_object(accounts.own_state_file() if name == accounts.DEFAULT else path(name))


def merge_into(name: str) -> None:
    if path(name) == accounts.own_state_file():
        return
    own, others = store.read_object(accounts.own_state_file()), []
    for other in (accounts.DEFAULT, *accounts.added()):
        with suppress(CouldNotLook):  # that account's own turn reports it
            others += [] if other == name else [store.read_object(path(other))]
    with store.editing(
        paths.jobs("ccswitch", "merged", f"{name}.json"), _Merged, expendable=True
    ) as merged:
        # Claude Code writes this file too, under a lock that is a folder beside it.
        with files.folder_lock(f"{path(name)}.lock", stale_after=10):
            current = store.read_object(path(name))
            wanted = _merged(current, own, others, merged.servers)
            if name == accounts.DEFAULT and "oauthAccount" in own:
                wanted["oauthAccount"] = (
                    current.get("oauthAccount")
                    if _same_person(current, own)
                    else own["oauthAccount"]
                )
            if wanted != current:
                files.replace(path(name), json.dumps(wanted, indent=2).encode())
        merged.servers = {scope: [*servers] for scope, servers in _servers(own).items() if servers}


def _same_person(one: Json, other: Json) -> bool:
    ids = [(each.get("oauthAccount") or {}).get("accountUuid") for each in (one, other)]
    return "oauthAccount" in one and ids[0] == ids[1]


def _merged(current: Json, own: Json, others: list[Json], earlier: dict[str, list[str]]) -> Json:
    wanted = {key: value for key, value in own.items() if _PREFERENCES.fullmatch(key)}
    wanted |= {key: copy.deepcopy(v) for key, v in current.items() if v or key not in wanted}
    projects = wanted.setdefault("projects", {})
    # What the person agreed to under any account, they agreed to.
    for source in (own, *others):
        for folder, theirs in source.get("projects", {}).items():
            if agreed := {key: True for key in _CONSENTS if theirs.get(key) is True}:
                projects.setdefault(folder, {}).update(agreed)
    for folder, theirs in own.get("projects", {}).items():
        for key in filter(theirs.get, _LISTS):
            ours = projects.setdefault(folder, {}).setdefault(key, [])
            ours += [item for item in theirs[key] if item not in ours]
    given = _servers(own)
    for scope in given.keys() | earlier.keys():
        if given.get(scope) or earlier.get(scope):
            holder = projects.setdefault(scope, {}) if scope else wanted
            kept = {
                k: v
                for k, v in holder.get("mcpServers", {}).items()
                if k not in earlier.get(scope, ())
            }
            holder["mcpServers"] = kept | given.get(scope, {})
    return wanted


def _servers(state: Json) -> dict[str, Json]:
    scopes = {"": state} | state.get("projects", {})
    return {scope: holder.get("mcpServers") or {} for scope, holder in scopes.items()}


class _McpLogin(msgspec.Struct, rename="camel"):
    server_name: str = ""


class _McpLogins(msgspec.Struct):
    """Of a credentials file, only the names of its MCP servers are decoded."""

    mcp: dict[str, _McpLogin] = msgspec.field(default_factory=dict, name="mcpOAuth")


def left_behind(source: str, target: str, cwd: str) -> list[str]:
    """What a session that moves will miss."""

    def servers(name: str) -> set[str]:
        found = _servers(store.read_object(path(name)))
        return {*found[""], *found.get(cwd, ())}

    def logins(name: str) -> set[str]:
        content = files.read(accounts.folder(name, accounts.CREDENTIALS)) or b"{}"
        return {
            login.server_name
            for login in store.parse(content, _McpLogins, f"the login of {name}").mcp.values()
        }

    try:
        missing, signed_out = servers(source) - servers(target), logins(source) - logins(target)
    except CouldNotLook as error:
        return [f"Its MCP servers could not be compared: {error}"]
    return [
        *(f"The MCP server {server} is set up only under {source}." for server in sorted(missing)),
        *(
            f"The MCP server {server} needs signing in to under {target}: /mcp"
            for server in sorted(signed_out)
        ),
    ]
