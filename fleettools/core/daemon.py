"""A process of which there is one at most. It holds a kernel lock for as long as it lives."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from contextlib import suppress

from fleettools.core import clock, files, paths, process, programs, store, version
from fleettools.core.log import log
from fleettools.core.process import Identity
from fleettools.core.verdict import CouldNotLook

START_TIMEOUT = 20.0


class _Holder(store.Record):
    process: Identity
    code: str | None = None


class Daemon:
    _me: _Holder
    _has_code = True

    def __init__(self, name: str, module: str) -> None:
        self.name, self._module = name, module

    def running(self) -> Identity | None:
        """By the process table, and not by what a dead one left behind."""
        try:
            holder = self._holder()
        except store.Garbled:
            if (free := self._try_lock()) is None:
                raise  # one runs, and is about to write its record again
            os.close(free)
            return None
        return holder.process if holder and holder.process.alive() else None

    def code(self) -> str | None:
        """The version of the code that the latest one started with."""
        holder = self._holder()
        return holder.code if holder else None

    def begin_again(self) -> None:
        """Become the code that is on disk now. Returns only if that does not load."""
        with suppress(CouldNotLook):
            programs.run(sys.executable, "-I", "-c", f"import {self._module}", timeout=60)
            programs.become([sys.executable, "-I", "-m", self._module], os.environ)

    def claim(self) -> bool:
        """Become the one, for the rest of this process's life. False if another already is."""
        for _ in clock.ticks(START_TIMEOUT):
            if self._try_lock() is not None:
                self._me = _Holder(process.me().identity, version.of_code())
                store.save(self._path, self._me)
                return True
            if self.running():  # if not, the holder is just being born or just dying
                break
        return False

    def resign(self) -> None:
        """From now on, whoever needs one starts another."""
        files.remove(self._path)

    def is_me(self) -> bool:
        """False once its files or its code have been removed. Damage to them does not end it."""
        was_there, self._has_code = self._has_code, os.path.exists(__file__)
        if not was_there and not self._has_code:  # twice, since an upgrade removes it for a moment
            log(self.name, f"process {os.getpid()} ends, since fleettools has been removed")
            return False
        with suppress(CouldNotLook):
            try:
                return self._holder() == self._me
            except store.Garbled:
                store.save(self._path, self._me)
        return True

    def start(self, env: Mapping[str, str]) -> Identity:
        """Returns once one runs, whoever started it."""
        if found := self.running():
            return found
        import subprocess

        errors = paths.jobs(self.name, "stderr.txt")
        files.touch(errors)
        with open(errors, "ab") as file:
            child = subprocess.Popen(
                [sys.executable, "-I", "-m", self._module],
                env={k: v for k, v in env.items() if k not in ("TMUX", "TMUX_PANE")},
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=file,
                start_new_session=True,
            )
        for _ in clock.ticks(START_TIMEOUT, every=0.01):
            failed = child.poll()
            with suppress(store.Garbled):  # it has the lock, and has yet to write its record
                if found := self.running():
                    return found
            if failed:
                break
        raise CouldNotLook(f"the {self.name} process did not start; see {errors}")

    def stop(self, patience: float) -> None:
        """Ask it to end, and after `patience` seconds insist."""
        if found := self.running():
            process.end([found], patience=patience)

    @property
    def _path(self) -> str:
        return paths.jobs(self.name, "process.json")

    def _holder(self) -> _Holder | None:
        return store.load(self._path, _Holder)

    def _try_lock(self) -> int | None:
        return files.try_lock(paths.jobs(self.name, "process.lock"))
