"""One look at the accounts, and at who is on each. It probes nothing."""

from __future__ import annotations

import time
from collections.abc import Iterator

from fleettools.ccswitch import choice, state_file
from fleettools.ccswitch.choice import Seat, Standing
from fleettools.core import programs, scrub, settings, store
from fleettools.core.verdict import CouldNotLook, Refused
from fleettools.observe import binding, roster
from fleettools.observe.binding import Binding
from fleettools.observe.roster import Session
from fleettools.records import accounts, lease, meter

RESERVATIONS = lease.ACCOUNTS
OUT_OF_REACH = "token elsewhere"


class Pool:
    def __init__(self, book: lease.Book | None = None) -> None:
        self.rules = settings.load(settings.Ccswitch)
        self.problems: list[str] = []
        self.seats: dict[str, Seat] = {}
        for name in (accounts.DEFAULT, *accounts.added()):
            try:
                if kind := accounts.kind(name):
                    self.seats[name] = Seat(name, kind, self._meter(name))
            except CouldNotLook as error:
                self.problems.append(str(error))
        self.bound: list[tuple[Session, Binding]] = []
        self.fleet = roster.read()
        self.problems += self.fleet.problems
        for session in self.fleet.sessions:
            # Until it registers, its process may still be the one that chooses its account.
            if session.entry and session.agent.is_wired and not session.is_helper:
                try:
                    self.bound.append((session, binding.of_session(session)))
                except CouldNotLook as error:
                    self.problems.append(str(error))
        on: dict[object, str] = {
            held.holder: held.key.partition("/")[0] for held in (book or self._reserved()).held()
        }
        on |= {session.process.identity: bound.account or "" for session, bound in self.bound}
        for name in on.values():
            if name == accounts.DEFAULT and name not in self.seats:  # by a token that only it has
                self.seats[name] = Seat(name, OUT_OF_REACH, self._meter(name))
            if name in self.seats:
                self.seats[name].sessions += 1

    def _reserved(self) -> lease.Book:
        """A look does not wait for etcd. Only a start, which reserves, counts other machines'."""
        return lease.FileStore(RESERVATIONS).read()

    def _meter(self, name: str) -> meter.Meter:
        try:
            return meter.load(name)
        except CouldNotLook as error:
            self.problems.append(str(error))
            return meter.Meter(problem=str(error))

    def seat(self, name: str) -> Seat:
        if name not in self.seats:
            known = ", ".join(self.seats) or "none"
            if self.problems and name in accounts.added():
                raise CouldNotLook(self.problems[0])
            raise Refused(f"there is no account {scrub.redact(name)!r}; there are: {known}")
        return self.seats[name]

    def ranked(self, model: str | None) -> list[Seat]:
        """Those that a session could be started on."""
        reachable = (seat for seat in self.seats.values() if seat.kind != OUT_OF_REACH)
        return choice.rank(reachable, model, self.rules, time.time())

    def usable(self, model: str | None) -> Iterator[Seat]:
        """Like `ranked`, less any whose folder cannot be brought up to date."""
        for seat in self.ranked(model):
            try:
                store.read_object(state_file.path(seat.name))
            except CouldNotLook as error:
                self.problems.append(str(error))
            else:
                yield seat

    def standing(self, seat: Seat) -> Standing:
        return choice.standing(seat, self.rules, time.time())

    def binding_of(self, session: Session) -> Binding:
        known = (bound for each, bound in self.bound if each.process.pid == session.process.pid)
        return next(known, None) or binding.of_session(session)


def takes_a_link(name: str) -> bool:
    """A Mac keeps a login in its Keychain under the folder's path, which a link would change."""
    in_a_file = accounts.has_login_file(name)
    return in_a_file and not (programs.on_a_mac() and accounts.kind(name) == accounts.LOGIN)
