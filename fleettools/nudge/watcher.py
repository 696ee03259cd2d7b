"""The one process that serves every armed session and all queued mail. It runs as a program.

File events and timers bring a visit to a session's desk. Each visit has a thread of its own, so a
stuck session delays no other.
"""

from __future__ import annotations

import os
import threading
import time
import traceback
from collections.abc import Generator, Iterable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import watchfiles

from fleettools.core import alerts, files, paths, version
from fleettools.core.log import log
from fleettools.core.verdict import CouldNotLook
from fleettools.nudge.desk import SOURCE, Desk
from fleettools.records import post, watcher
from fleettools.records import session as records
from fleettools.records.post import Letter, Wake

STEP_MS = 40
TICK_MS = 160
AFTER_A_CRASH = 30.0
NEW_CODE_EVERY = 10.0


class Watch(NamedTuple):
    events: Generator[set[tuple[watchfiles.Change, str]], None, None]
    folders: set[str]


class Watcher:
    def __init__(self) -> None:
        self._desks: dict[str, Desk] = {}
        self._visiting: set[str] = set()
        self._poked: set[str] = set()
        self._lock = threading.Lock()
        self._post = {os.path.realpath(post.folder(kind)) for kind in (Letter, Wake)}
        self._rosters = set(map(os.path.realpath, (paths.home("sessions"), records.live_folder())))
        self._freeze = os.path.realpath(paths.jobs("freeze"))
        self._wanted: set[str] = set()
        """The folders that desks want watched."""
        self._beat_at = self._looked_at = self._look_for_code_at = 0.0
        self._code = self._started_with = watcher.DAEMON.code()
        self._polling: bool | None = None

    def run(self) -> None:
        with suppress(CouldNotLook):  # what an earlier watcher reported must still be cleared
            for source in alerts.read().incidents:
                if (thread := source.removeprefix(SOURCE)) != source:
                    self._desks[thread] = Desk(thread, partial(self._poke, thread), has_alert=True)
        while self._is_alive():
            try:
                outgrown = self._watch(None)
                while outgrown:
                    outgrown = self._watch(outgrown)
            except FileNotFoundError:
                pass  # a folder went just before it was watched
            except OSError as error:
                if self._polling:
                    raise
                log("nudge", f"polling, since no file events can be had: {error}")
                self._polling = True

    def _watch(self, earlier: Watch | None) -> Watch | None:
        """Until the folders to watch change. A watch that only lacks some is returned, still open.

        It goes on until the next has begun, so that nothing is missed, and few desks need a visit.
        """
        own = {*self._post, *self._rosters, self._freeze}
        for folder in own:
            files.make_folder(folder)
        watched = set(filter(os.path.isdir, self._wanted))
        self._wanted = set(watched)
        events = watchfiles.watch(
            *own | watched,
            watch_filter=None,
            recursive=False,
            force_polling=self._polling,
            debounce=STEP_MS,
            step=STEP_MS,
            rust_timeout=TICK_MS,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
        for turn, changes in enumerate(events):
            before, self._looked_at = self._looked_at, (now := time.time())
            # Only from the first turn is nothing missed. And timers from before the clock was set
            # back would be late by as much.
            if not (turn or earlier) or now < before:
                self._poke_all({*self._desks, *post.index(Letter), *post.index(Wake)})
            if earlier and not turn:
                added = watched - earlier.folders
                self._poke_all([d.thread for d in list(self._desks.values()) if d.folders & added])
                changes |= next(earlier.events, set())
                earlier.events.close()
            paths_changed = {path for _, path in changes}
            self._poke_all({thread for path in paths_changed for thread in self._concerns(path)})
            with self._lock:
                due = [t for t, desk in self._desks.items() if desk.again_at <= now]
                due = [thread for thread in due if thread not in self._visiting]
                grown = not self._wanted <= watched
            self._poke_all(due)
            # A folder that was removed is no longer watched, even if it has been made again.
            if paths_changed & (own | watched) or not self._is_alive():
                break
            if grown:
                return Watch(events, watched)
        return None

    def _concerns(self, path: str) -> Iterable[str]:
        folder, name = os.path.split(path)
        if folder in self._post:
            return filter(None, [post.thread_in(name)])
        desks = list(self._desks.values())
        if folder in self._rosters and (stem := os.path.splitext(name)[0]).isdecimal():
            record = None
            with suppress(CouldNotLook):
                record = records.of_pid(int(stem))
            thread = record.thread if record else None
            return [desk.thread for desk in desks if desk.pid == int(stem) or desk.thread == thread]
        return [d.thread for d in desks if folder == self._freeze or {folder, path} & d.folders]

    def _is_alive(self) -> bool:
        if abs(time.time() - self._beat_at) >= watcher.BEAT_EVERY:
            if not watcher.DAEMON.is_me():
                return False
            with suppress(CouldNotLook):  # a full disk is no reason to stop
                watcher.beat()
            self._beat_at = time.time()
            self._follow_new_code()
        return True

    def _follow_new_code(self) -> None:
        """Once it has stopped changing, and at a moment when nothing is being delivered."""
        if self._code == self._started_with and time.monotonic() < self._look_for_code_at:
            return
        self._look_for_code_at = time.monotonic() + NEW_CODE_EVERY
        before, self._code = self._code, version.of_code()
        with self._lock:
            if before == self._code != self._started_with and not self._visiting:
                log("nudge", f"watcher {os.getpid()} restarts on new code")
                watcher.DAEMON.begin_again()
                self._started_with = self._code  # it does not load, so wait for the next change

    def _poke_all(self, threads: Iterable[str]) -> None:
        for thread in threads:
            self._poke(thread)

    def _poke(self, thread: str) -> None:
        with self._lock:
            self._poked.add(thread)
            if thread in self._visiting:
                return
            self._visiting.add(thread)
            if thread not in self._desks:
                self._desks[thread] = Desk(thread, partial(self._poke, thread))
        threading.Thread(target=self._visit, args=[self._desks[thread]], daemon=True).start()

    def _visit(self, desk: Desk) -> None:
        while True:
            with self._lock:
                if desk.thread not in self._poked and desk.again_at > time.time():
                    self._visiting.remove(desk.thread)
                    if desk.empty:
                        del self._desks[desk.thread]
                    self._wanted = {f for each in self._desks.values() for f in each.folders}
                    return
                self._poked.discard(desk.thread)
            try:
                desk.visit()
            except Exception:
                log("crash", f"watcher: {traceback.format_exc()}")
                desk.again_at = time.time() + AFTER_A_CRASH


if __name__ == "__main__":
    if watcher.DAEMON.claim():
        log("nudge", f"watcher {os.getpid()} started")
        Watcher().run()
