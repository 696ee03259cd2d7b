"""The mail queue, against a list, while writers are killed and the clock goes both ways."""

import os
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from unittest import mock

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from fleettools.core import store
from fleettools.core.process import Identity
from fleettools.records import post
from fleettools.records.attempt import Attempt
from fleettools.records.post import Entry, Letter, Wake
from tests.properties.tools import DAY, NOW, new_home, share

THREADS = ("a", "ab")
ANYONE = Identity(1, "1", "boot")
threads = st.sampled_from(THREADS)
lives = st.just(1000) | st.integers(0, 8)


class Killed(BaseException):
    pass


@contextmanager
def killed_after(steps):
    """Yields a step. Each change on disk is one too, and none is made after the last."""
    taken = count()

    def step():
        if next(taken) >= steps:
            raise Killed

    def mortal(call):
        return lambda *arguments, **more: step() or call(*arguments, **more)

    calls = ("replace", "rename", "link", "unlink", "fsync")
    with mock.patch.multiple(os, **{c: mortal(getattr(os, c)) for c in calls}), suppress(Killed):
        yield step


def waiting(thread):
    return [store.load(path, Letter) for path in post.paths_of(Letter, thread)]


def texts(thread):
    return [letter.text for letter in waiting(thread)]


def attempt_at(item):
    return Attempt(item.text, "sid", "/w", ANYONE, 0, item.at, ANYONE)


class Mail(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.now, self.numbers = NOW, count()
        self.accepted = {thread: [] for thread in THREADS}  # less what was discarded unread
        self.heard = {thread: [] for thread in THREADS}
        self.standing = {}
        self.stale = []  # entries that a watcher had in hand when their file was ended
        self.outside = ExitStack()
        self.outside.enter_context(new_home())

    def teardown(self):
        self.outside.close()

    def new(self, kind, thread, **more):
        number = next(self.numbers)
        at = self.now + number / 1000  # no two readings of a real clock are the same
        return kind(thread=thread, sid="sid", text=str(number), sender="me", at=at, **more)

    @rule(thread=threads, life=lives)
    def send(self, thread, life):
        letter, told_ok = self.new(Letter, thread), False
        with killed_after(life):
            post.add(letter)
            told_ok = True
        if told_ok or letter.text in texts(thread):
            self.accepted[thread].append(letter.text)

    @rule(thread=threads, many=st.sampled_from([2, 3, 11]))
    def send_several(self, thread, many):
        for _ in range(many):
            self.move_the_clock(-1)
            self.send(thread, 1000)

    @rule(thread=threads, life=lives)
    def deliver(self, thread, life):
        """As a new watcher would: it knows only the file, and what its attempt lets it look up."""
        for letter in waiting(thread)[:1]:
            entry = Entry(letter)
            with killed_after(life) as step:
                if not ((earlier := entry.load()) and earlier.id in self.heard[thread]):
                    entry.save(attempt_at(letter))
                    step()
                    self.heard[thread].append(letter.text)
                    step()
                entry.finish()
                assert letter.text not in texts(thread)
                self.stale.append(entry)

    @rule(thread=threads, which=st.sampled_from([slice(None), slice(1), slice(-1, None)]))
    def discard(self, thread, which):
        for letter in waiting(thread)[which]:
            post.discard(letter.path)
            self.stale.append(Entry(letter))
            if letter.text not in self.heard[thread]:
                self.accepted[thread].remove(letter.text)

    @rule(thread=threads)
    def arm_the_standing_wake(self, thread):
        if earlier := post.wake(thread, post.STANDING):
            self.stale.append(Entry(earlier))
        post.add(wake := self.new(Wake, thread, key=post.STANDING, when=post.Work()))
        self.standing[thread] = wake.text

    @precondition(lambda self: self.stale)
    @rule()
    def carry_on_with_what_has_ended(self):
        for entry in self.stale:
            with pytest.raises(post.Withdrawn):
                entry.save(attempt_at(entry.item))
            entry.finish()

    @rule(by=st.sampled_from([-1, -DAY, 1, DAY]))
    def move_the_clock(self, by):
        self.now += by

    @invariant()
    def each_letter_is_heard_or_waits_once_and_in_order(self):
        for thread, heard in self.heard.items():
            left = texts(thread)
            unfinished = 1 if heard and left[:1] == heard[-1:] else 0
            assert heard + left[unfinished:] == self.accepted[thread]

    @invariant()
    def every_view_agrees(self):
        paths = {thread: found for thread in THREADS if (found := post.paths_of(Letter, thread))}
        assert post.index(Letter) == paths
        assert post.any_owed() == bool(paths or self.standing)
        wakes = filter(None, (post.wake(thread, post.STANDING) for thread in THREADS))
        assert {wake.thread: wake.text for wake in wakes} == self.standing


TestMail = Mail.TestCase
TestMail.settings = share(0.4, stateful_step_count=25)
