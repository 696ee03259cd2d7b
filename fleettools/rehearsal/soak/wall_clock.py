"""The clock that a sandbox's tools see. The machine's own is never touched."""

from __future__ import annotations

import sys
import time
import venv
from pathlib import Path

import fleettools
from fleettools.cli import TOOLS
from fleettools.core import files, programs
from fleettools.rehearsal.sandbox import Sandbox
from fleettools.rehearsal.soak import jumping_time


class WallClock:
    """Gives the sandbox a Python of its own, which runs the installed tools on this clock.

    PYTHONPATH would not do: the watcher and the sweeps run in isolated mode.
    """

    def __init__(self, box: Sandbox) -> None:
        self._jumps: list[tuple[float, float]] = []
        self._file = box.root / "clock"
        self._file.touch()
        venv.create(home := box.root / "python", symlinks=True)
        self.python = home / "bin" / "python"
        importable = [str(Path(fleettools.__file__).parents[1]), *filter(None, sys.path)]
        follow = f"import {jumping_time.__name__} as clock; clock.follow({str(self._file)!r})"
        packages = next(home.glob("lib/*/site-packages"))
        (packages / "soak.pth").write_text("\n".join([*importable, follow]))
        for name in (*TOOLS, "fleet-hook"):
            script = self.python.with_name(name)
            script.write_text(f"#!{self.python}\n{Path(programs.ours(name)).read_text()}")
            script.chmod(0o700)
            (box.bin / name).unlink(missing_ok=True)
            (box.bin / name).symlink_to(script)

    def set(self, wrong_by: float) -> None:
        self._jumps.append((time.time(), wrong_by))
        files.replace(str(self._file), "".join(f"{at} {by}\n" for at, by in self._jumps).encode())

    def true_since(self, moment: float) -> bool:
        at, wrong_by = self._jumps[-1] if self._jumps else (0, 0)
        return not wrong_by and at + 1 < moment
