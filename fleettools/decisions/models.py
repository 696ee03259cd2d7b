"""Asking one model, through its own CLI and with no tools. Declining is not being unreachable."""

from __future__ import annotations

import json
import os
import re
import shlex
import tomllib
from contextlib import suppress
from typing import Any, Protocol

import msgspec

from fleettools.act import environment
from fleettools.core import files, leash, programs, store
from fleettools.core.verdict import CouldNotLook
from fleettools.observe import roster
from fleettools.records import accounts


class Declined(Exception):
    """The service itself refused the question."""


class Model(Protocol):
    def ask(self, prompt: str, folder: str, timeout: float) -> str:
        """What it said. Raises `CouldNotLook` if it could not be reached."""

    def check(self) -> None:
        """Raises `CouldNotLook` if it is known that it cannot be reached. No model is called."""


def named(written: str) -> Model:
    kind, _, rest = written.partition(":")
    return _Command(rest) if kind == "cmd" else _Claude(rest) if kind == "claude" else _Codex(rest)


def _run(*command: str, timeout: float = 30, **options: Any) -> str:
    env = environment.for_a_child() | {roster.HELPER: "1", leash.UNATTENDED: "1"}
    return programs.run(*command, timeout=timeout, env=env, whole_group=True, **options)


class _Result(msgspec.Struct):
    is_error: bool
    result: str = ""
    stop_reason: str | None = None


class _Claude:
    def __init__(self, model: str) -> None:
        self._model = ["--model", model] if model else []

    def ask(self, prompt: str, folder: str, timeout: float) -> str:
        on_the_best = [programs.ours("ccswitch"), "exec", "--"] if accounts.added() else []
        alone = ["--safe-mode", "--strict-mcp-config", "--no-session-persistence", "--tools", ""]
        role = ["--system-prompt", "You rule on one question.", "--output-format", "json"]
        command = [*on_the_best, programs.find("claude"), "-p", *alone, *role, *self._model]
        try:
            said = _run(*command, stdin=prompt.encode(), cwd=folder, timeout=timeout)
        except programs.Failed as failure:
            if not (said := failure.output).startswith("{"):
                raise
        found = store.parse(said, _Result, "claude's answer")
        if found.stop_reason == "refusal":
            raise Declined(found.result)
        if found.is_error:
            raise CouldNotLook(found.result or "claude failed")
        return found.result

    def check(self) -> None:
        if not accounts.added():
            if not json.loads(_run("claude", "auth", "status", fine=(0, 1)) or "{}").get(
                "loggedIn"
            ):
                raise CouldNotLook("claude is not logged in")
            return
        best = json.loads(_run(programs.ours("ccswitch"), "best", *self._model, "--json"))
        if (standing := best["ranking"][0]["standing"]) in ("capped", "retired"):
            raise CouldNotLook(f"its best account, {best['best']}, is {standing}")


class _Codex:
    _FEATURES = (
        "shell_tool unified_exec apps plugins multi_agent goals hooks memories image_generation"
        " view_image sleep_tool browser_use computer_use tool_suggest unbounded_connection_retries"
    ).split()
    _SETTINGS = (
        "web_search=disabled",
        "approval_policy=never",
        "tools.update_plan.enabled=false",
        "tools.experimental_request_user_input.enabled=false",
    )
    _IN_THE_CATALOG = {
        "tool_mode": None,
        "multi_agent_version": None,
        "apply_patch_tool_type": None,
        "supports_search_tool": False,
        "experimental_supported_tools": list[str](),
    }

    def __init__(self, model: str) -> None:
        self._model = ["--model", model] if model else []

    def ask(self, prompt: str, folder: str, timeout: float) -> str:
        alone = ["--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only"]
        settings = [word for each in self._without_tools(folder) for word in ("-c", each)]
        command = ["codex", "exec", "--json", *alone, *settings, *self._model, "-"]
        try:
            said = _run(*command, stdin=prompt.encode(), cwd=folder, timeout=timeout)
        except programs.Failed as failure:
            if '"turn.failed"' not in (said := failure.output):
                raise
        answer = ""
        for event in (
            store.parse(x, dict[str, Any], "codex's answer") for x in said.split("\n") if x
        ):
            if event.get("type") == "turn.failed":
                why = event["error"]["message"]
                raise (
                    Declined(why)
                    if re.search("(?i)flagged|polic(y|ies)|safety", why)
                    else CouldNotLook(why)
                )
            if event.get("item", {}).get("type") == "agent_message":
                answer = event["item"]["text"]
        return answer

    def _without_tools(self, folder: str) -> list[str]:
        """No one option does this. Some tools come with its catalog of models, hence the copy."""
        catalog = store.parse(
            _run("codex", "debug", "models", cwd=folder), dict[str, Any], "its models"
        )
        for model in catalog["models"]:
            model |= self._IN_THE_CATALOG
        files.replace(path := f"{folder}/models.json", json.dumps(catalog).encode(), durable=False)
        off = [f"features.{name}=false" for name in self._FEATURES]
        listed = _run("codex", "mcp", "list", "--json", "-c", "features.plugins=false", cwd=folder)
        servers = store.parse(listed, list[dict[str, Any]], "its MCP servers")
        off += [f"mcp_servers.{server['name']}.enabled=false" for server in servers]
        return [*off, *self._SETTINGS, f"model_catalog_json={json.dumps(path)}"]

    def check(self) -> None:
        programs.find("codex")
        home = os.environ.get("CODEX_HOME") or os.path.expanduser("~/.codex")
        provider = "openai"
        with suppress(tomllib.TOMLDecodeError):  # codex says so below
            config = tomllib.loads(files.read_text(f"{home}/config.toml") or "")
            provider = config.get("model_provider", provider)
        if provider == "openai" and not os.environ.get("CODEX_API_KEY"):
            _run("codex", "login", "status")


class _Command:
    """It is given the prompt on its standard input. If it fails, only a refusal of its counts."""

    def __init__(self, line: str) -> None:
        self._line = line

    def ask(self, prompt: str, folder: str, timeout: float) -> str:
        try:
            return _run(
                "/bin/sh", "-c", self._line, stdin=prompt.encode(), cwd=folder, timeout=timeout
            )
        except programs.Failed as failure:
            if '"decline"' in failure.output:
                raise Declined(failure.output) from failure
            raise

    def check(self) -> None:
        with suppress(ValueError, StopIteration):
            programs.find(
                os.path.expanduser(next(x for x in shlex.split(self._line) if "=" not in x))
            )
