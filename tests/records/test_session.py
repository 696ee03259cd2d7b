import os
import shutil

import pytest

from fleettools.core import files, paths
from fleettools.core.process import Identity
from fleettools.core.verdict import CouldNotLook
from fleettools.records import session
from fleettools.records.session import Departure, SessionRecord


def leaves(thread, *sids):
    record = SessionRecord(Identity(2**22, thread, ""), thread, list(sids), "/", [])
    session.end(record, Departure.EXITED)


def test_a_threads_latest_departure_is_found_without_reading_the_others():
    leaves("t", "first")
    leaves("t", "first", "second")
    files.replace(paths.jobs("sessions", "ended", "other.json"), b"[")
    assert session.departures({"t"}) == ({"t": session.ended_as("second")}, [])
    with pytest.raises(CouldNotLook, match=r"other\.json"):
        session.departure("unknown")


def test_it_is_found_with_no_signpost_too():
    leaves("t", "first")
    leaves("t", "first", "second")
    shutil.rmtree(paths.jobs("sessions", "threads"))
    assert (session.departure("t").sid, session.departure("unknown")) == ("second", None)


def test_departures_and_their_signposts_are_kept_for_180_days():
    leaves("old", "old"), leaves("new", "new")
    for name in ("ended/old.json", "threads/old"):
        os.utime(paths.jobs("sessions", name), (0, 0), follow_symlinks=False)
    session.tidy()
    assert [files.names(paths.jobs("sessions", x)) for x in ("ended", "threads")] == [
        ["new.json"],
        ["new"],
    ]
