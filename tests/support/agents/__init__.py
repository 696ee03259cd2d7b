"""The project's own copies of other agents, pointed at the sandbox's stand-in."""

import json
import shutil

import pytest

from tests.support.box import ROOT

INSTALLED = ROOT / ".venv/agents/node_modules/.bin"


def _link(box, name):
    if not (INSTALLED / name).exists():
        pytest.skip(f"{name} is not installed, for lack of npm")
    for link, program in ((name, INSTALLED / name), ("node", shutil.which("node"))):
        if not (box.bin / link).exists():
            (box.bin / link).symlink_to(program)


def add_codex(box, more=""):
    _link(box, "codex")
    (box.home / ".codex").mkdir()
    (box.home / ".codex/config.toml").write_text(
        f"""
        model_provider = "stand-in"
        check_for_update_on_startup = false
        analytics.enabled = false
        features.plugins = false
        {more}
        [model_providers.stand-in]
        name = "stand-in"
        base_url = "{box.api.url}/v1"
        wire_api = "responses"
        [projects."{box.project}"]
        trust_level = "trusted"
        """
    )


def add_pi(box):
    _link(box, "pi")
    provider = {"baseUrl": box.api.url, "api": "anthropic-messages", "apiKey": "fake-key"}
    (folder := box.home / ".pi/agent").mkdir(parents=True)
    models = {"providers": {"stand-in": provider | {"models": [{"id": "pi-model"}]}}}
    (folder / "models.json").write_text(json.dumps(models))
    usual = {"defaultProvider": "stand-in", "defaultModel": "pi-model"}
    (folder / "settings.json").write_text(json.dumps(usual))
    box.env["PI_OFFLINE"] = "1"
