"""Accounts: one Claude Code configuration directory each, and the links that sessions run through.

They hold credentials, so they are under `ccswitch/` and not under `jobs/`.
"""

import os
from contextlib import suppress
from functools import cache

from fleettools.core import files, paths, plain, programs
from fleettools.core.verdict import CouldNotLook

DEFAULT = "default"
LOGIN, MINTED = "login", "minted"
CREDENTIALS = ".credentials.json"
KIND = ".fleet-kind"
OAUTH_VARIABLE = "CLAUDE_CODE_OAUTH_TOKEN"
KEY_VARIABLES = ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY")
_CLOUDS = ("BEDROCK", "VERTEX", "FOUNDRY", "MANTLE", "ANTHROPIC_AWS", "ANTHROPIC_GOOGLE_CLOUD")
CLOUD_VARIABLES = tuple(f"CLAUDE_CODE_USE_{cloud}" for cloud in _CLOUDS)


def root(*parts: str) -> str:
    return paths.home("ccswitch", *parts)


def folder(name: str, *parts: str) -> str:
    return paths.home(*parts) if name == DEFAULT else root("accounts", name, *parts)


def added() -> list[str]:
    """Those whose sign-in was finished. The person's own login is not among them."""
    return sorted(
        name for name in files.names(root("accounts")) if os.path.lexists(folder(name, KIND))
    )


def kind(name: str) -> str | None:
    """None if there is no such account, as far as the caller can see."""
    if name != DEFAULT:
        written = files.read_text(path := folder(name, KIND))
        if written is not None and written.strip() not in (LOGIN, MINTED):
            raise CouldNotLook(f"{path} should hold one word, {LOGIN} or {MINTED}")
        return written and written.strip()
    if has_stored_default():
        return LOGIN
    return MINTED if os.environ.get(OAUTH_VARIABLE) else None


def has_login_file(name: str) -> bool:
    """After a sign-out the file can stay, with only MCP servers' logins in it."""
    return "claudeAiOauth" in (plain.load(folder(name, CREDENTIALS)) or ())


def is_signed_out(name: str) -> bool:
    maybe_in_a_keychain = programs.on_a_mac() and kind(name) == LOGIN
    return name != DEFAULT and not maybe_in_a_keychain and not has_login_file(name)


def has_stored_default() -> bool:
    if has_login_file(DEFAULT):
        return True
    in_a_keychain = programs.on_a_mac()
    return in_a_keychain and b'"oauthAccount"' in (files.read(own_state_file()) or b"")


def own_state_file() -> str:
    """The `.claude.json` that plain `claude` uses."""
    usual = os.path.expanduser("~/.claude.json")
    is_usual = paths.home() == paths.usual_home() and os.path.exists(usual)
    return usual if is_usual else paths.home(".claude.json")


def without_rivals(env: dict[str, str], name: str) -> dict[str, str]:
    """Less the variables that Claude Code would use instead of this account's credential."""
    rivals = [*KEY_VARIABLES, *CLOUD_VARIABLES]
    if name != DEFAULT or has_stored_default():
        rivals.append(OAUTH_VARIABLE)
    return {key: value for key, value in env.items() if key not in rivals}


def holds_token(name: str, token: str) -> bool:
    return f'"{token}"'.encode() in (files.read(folder(name, CREDENTIALS)) or b"")


def at(config_dir: str) -> str | None:
    """The account that a value of CLAUDE_CONFIG_DIR leads to now."""
    if is_link(config_dir):
        with suppress(OSError):  # the usual case, at a tenth of the cost
            parent, name = os.path.split(os.readlink(config_dir))
            if parent == root("accounts"):
                return name
    real = os.path.realpath(config_dir)
    if real == _real(paths.home()):
        return DEFAULT
    parent, name = os.path.split(real)
    return name if parent == _real(root("accounts")) else None


_real = cache(os.path.realpath)


def is_link(config_dir: str) -> bool:
    return os.path.dirname(config_dir) == root("links")


def point(link: str, name: str) -> None:
    files.link(link, folder(name))
