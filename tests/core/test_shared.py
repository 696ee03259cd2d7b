import threading
from concurrent.futures import ThreadPoolExecutor

from fleettools.core.shared import shared


def test_a_reading_that_began_before_the_caller_asked_is_never_given():
    began, may_end, readings = threading.Event(), threading.Event(), []

    def read():
        readings.append(number := len(readings))
        began.set()
        may_end.wait()
        return number

    reading = shared(read)
    with ThreadPoolExecutor(9) as threads:
        first = threads.submit(reading)
        began.wait()
        later = [threads.submit(reading) for _ in range(8)]
        may_end.set()
    assert first.result() == 0 < min(each.result() for each in later)
