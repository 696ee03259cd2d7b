"""What scripts and schedulers do to a fleet, through the installed commands alone."""

from __future__ import annotations

import re
import time
from collections.abc import Callable
from functools import partial
from random import Random

from fleettools.core.verdict import Verdict
from fleettools.rehearsal.soak.fleet import Actor, Fleet, outcome
from fleettools.rehearsal.soak.ledger import KILLED, QUEUE, Call, Message, Promise

_PROMISES = {0: Promise.ONCE, 1: Promise.NEVER, 75: Promise.NEVER}


class Work:
    def __init__(self, fleet: Fleet) -> None:
        self.fleet = fleet

    def actors(self) -> list[Actor]:
        """One that is listed twice races with itself."""
        cap = self.fleet.ledger.cap
        return [
            *[Actor("start-operator", 12, self.start_any)] * 2,
            *[Actor("msg", 60 / cap, self.message)] * 2,
            *[Actor(QUEUE, 80 / cap, self.queue)] * 2,
            Actor("nudge", 60 / cap, self.nudge),
            *[Actor("session-exit", 8, self.exit)] * 2,
            *[Actor("session-resume", 3, self.resume)] * 2,
            Actor("fleet task", 6, self.change_task),
            Actor("session-cap expire", 12, self._running("session-cap expire --confirm")),
            Actor("fleet restore", 15, self._running("fleet restore --continue")),
        ]

    def jobs(self) -> list[Actor]:
        """As a scheduler runs them, only more often."""
        every = {"watcher-doctor": 5, "ccswitch": 10, "pulse": 15}
        every |= dict.fromkeys(("expire", "reap", "host-headroom", "fleet-stability"), 30)
        return [Actor(f"job {j}", t, self._running(f"fleet job {j}")) for j, t in every.items()]

    def _running(self, line: str) -> Callable[[Random], str]:
        return lambda _: outcome(self.fleet.run(*line.split()))

    def start_any(self, dice: Random) -> str:
        """A slug that has had a session is refused, or if that has gone, gets a new one."""
        begun = set(self.fleet.conversations().values())
        fresh = [slug for slug in self.fleet.slugs if slug not in begun]
        return _persist(partial(self.start, dice.choice(fresh or self.fleet.slugs)))

    def start(self, slug: str) -> Call:
        goal = self._message("goal", None)
        call = self.fleet.run("start-operator", slug, "--goal", f"Work on {goal.mark}")
        if started := re.match(r"OK started \S+ (\S+)", call.said):
            goal.sid = started[1]
        if call.exit != Verdict.REFUSED:  # which it also is when the session starts at a limit
            _settle(goal, call)
        return call

    def message(self, dice: Random) -> str | None:
        if not (sid := self._live(dice)):
            return None
        message = self._message("msg", sid)
        command = ("msg", sid, f"Look at {message.mark}")
        _settle(message, call := self.fleet.run(*command))
        unseen = call.exit == KILLED and message.mark not in self.fleet.told(sid)
        in_doubt = unseen or call.exit == Verdict.COULD_NOT_LOOK
        # A retry is safe for an hour, which a jump of the clock can use up.
        if in_doubt and self.fleet.clock.true_since(message.began):
            call = self.fleet.run(*command)
            message.promise = Promise.AT_MOST_ONCE if call.exit else Promise.ONCE
        return outcome(call)

    def queue(self, dice: Random) -> str | None:
        if not (current := self._current()):
            return None
        letter = self._message(QUEUE, sid := dice.choice(current))
        _settle(letter, call := self.fleet.run("msg", "--queue", sid, f"Read {letter.mark}"))
        return outcome(call)

    def nudge(self, dice: Random) -> str | None:
        if not (sid := self._live(dice)):
            return None
        wake = self._message("nudge", sid)
        flag = self.fleet.box.project / f"flag-{dice.getrandbits(48):x}"
        condition = dice.choice([("--file", str(flag)), ("--in", "2s")])
        call = self.fleet.run("nudge", "--sid", sid, *condition, f"Wake for {wake.mark}")
        # What was armed by a wrong clock may rightly be days away.
        if "--file" in condition or self.fleet.clock.true_since(wake.began):
            _settle(wake, call)
        self.fleet.calm.wait(dice.uniform(0, 2))
        flag.touch()
        return outcome(call)

    def exit(self, dice: Random) -> str | None:
        """Of any session, working or not: it is for the tool to refuse."""
        sid = self._live(dice)
        return sid and outcome(self.fleet.run("session-exit", sid))

    def resume(self, dice: Random) -> str | None:
        running = {life.sid for life in self.fleet.running()}
        away = [sid for sid in self._current() if sid not in running]
        if not away:
            return None
        return _persist(partial(self.fleet.run, "session-resume", dice.choice(away)))

    def change_task(self, dice: Random) -> str:
        """Only a session whose task is closed can expire."""
        verb = dice.choice(["done", "done", "reopen"])
        return outcome(self.fleet.run("fleet", "task", verb, dice.choice(self.fleet.slugs)))

    def _current(self) -> list[str]:
        """Each slug's latest conversation."""
        return list({slug: sid for sid, slug in self.fleet.conversations().items()}.values())

    def _live(self, dice: Random) -> str | None:
        running = self.fleet.running()
        return dice.choice(running).sid if running else None

    def _message(self, way: str, sid: str | None) -> Message:
        self.fleet.ledger.messages.append(message := Message(way, sid, time.time()))
        return message


def _persist(attempt: Callable[[], Call]) -> str:
    """As a script would, try once more what gave no answer."""
    if (first := attempt()).exit in (KILLED, Verdict.COULD_NOT_LOOK):
        return f"{outcome(first)} then {outcome(attempt())}"
    return outcome(first)


def _settle(message: Message, call: Call) -> None:
    message.ended, message.promise = call.ended, _PROMISES.get(call.exit, Promise.AT_MOST_ONCE)
