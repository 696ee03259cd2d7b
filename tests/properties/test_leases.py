"""Leases on disk, against a model, while holders die and the clock goes both ways."""

from contextlib import ExitStack
from unittest import mock

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, invariant, multiple, rule

from fleettools.core.process import Identity
from fleettools.records import lease as leases
from tests.properties.tools import NOW, new_home, share

PROCESSES = [Identity(7, "1", "boot"), Identity(7, "2", "boot"), Identity(8, "1", "boot")]
keys = st.sampled_from("ab")
holders = st.sampled_from([*PROCESSES, "thread-1", "thread-2"])
terms = st.sampled_from([10, 20, None, 0])


class Crash(BaseException):
    pass


class Leases(RuleBasedStateMachine):
    granted = Bundle("granted")

    def __init__(self):
        super().__init__()
        self.now, self.dead, self.generation = NOW, set(), 0
        self.latest = {}  # by key: the last lease granted and not let go, and when it ends
        self.lapsed = set()  # a clock that is set back may revive these, or not
        self.outside = ExitStack()
        self.outside.enter_context(new_home())
        clocks = dict.fromkeys(("time", "monotonic"), lambda: self.now)
        self.outside.enter_context(mock.patch.object(leases, "time", **clocks))
        self.outside.enter_context(
            mock.patch.object(Identity, "alive", lambda who: who not in self.dead)
        )

    def teardown(self):
        self.outside.close()

    def held(self):
        return leases.store_for("owners").read().held()

    def ask(self, key, holder, seconds, judged):
        standing = next((lease for lease in self.held() if lease.key == key), None)
        if standing not in (None, judged):
            with pytest.raises(leases.Taken), leases.store_for("owners").edit() as book:
                book.grant(key, holder, seconds, replacing=judged)
            return multiple()
        with leases.store_for("owners").edit() as book:
            lease = book.grant(key, holder, seconds, replacing=judged)
        assert (lease.key, lease.holder) == (key, holder)
        assert lease.generation > self.generation
        self.generation = lease.generation
        self.latest[key] = lease, float("inf") if seconds is None else self.now + seconds
        return lease

    @rule(target=granted, key=keys, holder=holders, seconds=terms)
    def take(self, key, holder, seconds):
        return self.ask(key, holder, seconds, None)

    @rule(target=granted, judged=granted, holder=holders, seconds=terms)
    def take_over(self, judged, holder, seconds):
        return self.ask(judged.key, holder, seconds, judged)

    @rule(lease=granted)
    def let_go(self, lease):
        with leases.store_for("owners").edit() as book:
            book.release(lease)
        self.latest = {key: each for key, each in self.latest.items() if each[0] is not lease}

    @rule(lease=granted, holder=holders)
    def crash_in_an_edit(self, lease, holder):
        def edit():
            with leases.store_for("owners").edit() as book:
                book.release(lease)
                book.grant("c", holder)
                raise Crash

        with pytest.raises(Crash):
            edit()

    @rule(process=st.sampled_from(PROCESSES))
    def die(self, process):
        self.dead.add(process)

    @rule(by=st.sampled_from([10, 9, 1, 100, -1, -10, -100]))
    def move_the_clock(self, by):
        self.now += by

    @invariant()
    def a_key_has_its_latest_holder_or_none(self):
        last = {lease for lease, _ in self.latest.values()}
        valid = {
            x for x, end in self.latest.values() if self.now < end and x.holder not in self.dead
        }
        self.lapsed |= last - valid
        assert valid - self.lapsed <= set(self.held()) <= valid


TestLeases = Leases.TestCase
TestLeases.settings = share(0.5, stateful_step_count=30)
