"""A throwaway machine: its own HOME, tmux server and Claude Code, with the stand-in for an API."""

from __future__ import annotations

import importlib.util
import json
import os
import shutil
import ssl
import subprocess
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psutil

from fleettools.cli import TOOLS
from fleettools.core import programs
from fleettools.core.verdict import CouldNotLook
from fleettools.rehearsal.stand_in import StandIn
from fleettools.rehearsal.subscriptions import Subscription

if TYPE_CHECKING:
    import libtmux

TOKEN = "fake-token-for-rehearsals"
SIGN_IN_HOSTS = ("api.anthropic.com", "platform.claude.com")


def bundled_claude() -> Path:
    sdk = importlib.util.find_spec("claude_agent_sdk")
    if sdk and sdk.origin and (cli := Path(sdk.origin).parent / "_bundled" / "claude").exists():
        return cli
    raise CouldNotLook(
        "rehearsals need their own Claude Code; reinstall fleettools with its extra, as in:"
        " pip install '.[rehearsal]'"
    )


class Sandbox:
    """Use it in a `with` block. Nothing of the caller's environment gets in."""

    def __init__(self, claude: str | None = None) -> None:
        """`claude` is the program to try; by default, the one that the SDK bundles."""
        needed = {"claude": claude or str(bundled_claude()), "tmux": programs.find("tmux")}
        if claude and (node := shutil.which("node")):  # one from npm may need it
            needed["node"] = node
        needed |= {name: programs.ours(name) for name in TOOLS}
        self._began = time.time()
        # Sockets go under here, and a Mac's TMPDIR is too long for their paths.
        self.root = Path(tempfile.mkdtemp(prefix="fleet-", dir="/tmp")).resolve()
        self.home, self.bin = self.root / "home", self.root / "bin"
        self.project, self.config = self.home / "project", self.home / ".claude"
        for folder in (self.bin, self.project, self.config, self.root / "tmp"):
            folder.mkdir(parents=True, mode=0o700)
        for name, program in needed.items():
            (self.bin / name).symlink_to(program)
        self.api = StandIn()
        self.env = {
            "HOME": str(self.home),
            "PATH": f"{self.bin}:/usr/bin:/bin:/usr/sbin:/sbin",
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "TMPDIR": str(self.root / "tmp"),
            "TMUX_TMPDIR": str(self.root),
            "XDG_RUNTIME_DIR": str(self.root / "tmp"),
            "CLAUDE_CODE_TMPDIR": str(self.root / "tmp"),
            "ANTHROPIC_BASE_URL": self.api.url,
            # A token in the environment also keeps a Mac's Keychain from being asked.
            "CLAUDE_CODE_OAUTH_TOKEN": TOKEN,
            # Some calls ignore the base URL. As a proxy, the stand-in refuses them.
            "HTTPS_PROXY": self.api.url,
            "NO_PROXY": "127.0.0.1",
            # Claude Code clones its plugin marketplace over ssh, which no proxy would stop.
            "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
            "GIT_ALLOW_PROTOCOL": "file",
            "DISABLE_AUTOUPDATER": "1",
            "IS_SANDBOX": "1",
        }
        seen = ("hasCompletedOnboarding", "hasSeenAutoDefaultNotice", "hasSeenAutoDefaultNudge")
        _merge(self.home / ".claude.json", dict.fromkeys(seen, True))
        self.trust(self.project)
        (self.config / "fleet.toml").write_text('[schedule]\nmanager = "off"\n')
        self.settings(
            permissions={"defaultMode": "default"}, skipDangerousModePermissionPrompt=True
        )

    def trust(self, folder: Path) -> None:
        state = json.loads((self.home / ".claude.json").read_text())
        projects = state.get("projects", {}) | {str(folder): {"hasTrustDialogAccepted": True}}
        _merge(self.home / ".claude.json", {"projects": projects})

    def subscription(self, name: str, **used: float) -> Subscription:
        """One that the stand-in meters. From the first, no token is in the environment."""
        if not self.api.tls:
            import trustme

            # Only this sandbox's Claude Code trusts the authority, and it ends with the sandbox.
            authority, self.api.tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            authority.issue_cert(*SIGN_IN_HOSTS).configure_cert(self.api.tls)
            authority.cert_pem.write_to_path(str(self.root / "authority.pem"))
            self.env |= {"NODE_EXTRA_CA_CERTS": str(self.root / "authority.pem"), "BROWSER": "true"}
            del self.env["CLAUDE_CODE_OAUTH_TOKEN"]
        self.api.subscriptions[name] = made = Subscription(name)
        made.used |= used
        return made

    def settings(self, **values: object) -> None:
        _merge(self.config / "settings.json", values)

    def run(
        self, *command: object, stdin: str = "", env: dict[str, str] | None = None
    ) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            list(map(str, command)),
            input=stdin,
            env=self.env | (env or {}),
            cwd=self.project,
            capture_output=True,
            encoding="utf-8",
            timeout=180,
            start_new_session=True,  # the caller's terminal is not the sandbox's either
        )

    @property
    def tmux(self) -> libtmux.Server:
        """The private server, for playing the person at the keyboard. Start it through `run`."""
        import libtmux

        return libtmux.Server(socket_path=self.root / f"tmux-{os.getuid()}" / "default")

    def __enter__(self) -> Sandbox:
        return self

    def __exit__(self, *_: object) -> None:
        self.end_processes()
        self.api.close()
        shutil.rmtree(self.root)

    def end_processes(self) -> None:
        # Again until none is left: Claude Code's background service replaces what is killed.
        # One that is just changing program shows no environment, so none must be seen twice.
        clear = 0
        while clear < 2:
            inside = self.processes()
            clear = 0 if inside else clear + 1
            for each in inside:
                with suppress(psutil.NoSuchProcess):
                    each.kill()
            time.sleep(0.01)

    def processes(self, among: Iterable[int] | None = None) -> list[psutil.Process]:
        """Those that were started since the sandbox was made, and have its HOME."""
        inside = []
        for pid in psutil.pids() if among is None else among:
            with suppress(psutil.Error):
                young = (each := psutil.Process(pid)).create_time() > self._began - 5
                if young and each.environ().get("HOME", "").startswith(f"{self.root}/"):
                    inside.append(each)
        return inside


def _merge(path: Path, values: dict[str, Any]) -> None:
    current = json.loads(path.read_text()) if path.exists() else {}
    path.write_text(json.dumps(current | values, indent=2))
