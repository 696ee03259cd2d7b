"""No text, however it repeats itself, makes a parser take more than linear time."""

import gc
import time
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleettools.act import keyboard
from fleettools.core import scrub, words
from fleettools.core.verdict import Failure
from fleettools.lane_scratch import shell
from fleettools.observe import flags, memory, pulse, screen
from fleettools.observe.transcript import Tail
from fleettools.systems import logs
from tests.properties.test_shell import PIECES
from tests.properties.tools import share

SHORT, TIMES, NOISE = 1000, 12, 0.02


def duration(text):
    with suppress(ValueError):
        words.parse_duration(text)


PARSERS = {
    "duration": (duration, [*"1.s "]),
    "question": (words.question_in, [*"?* \na"]),
    "done": (lambda text: pulse.released(Tail(said=text)), [*"* .", "DONE"]),
    "redact": (
        scrub.redact,
        [*"-_.@a '=", "eyJ", "sk-", "://", "key", "authorization: ", "-----BEGIN"],
    ),
    "defuse": (scrub.defuse, [*"_a "]),
    "shell": (lambda text: shell.written(text, "/w"), PIECES),
    "flags": (lambda text: list(flags.parse(text.split())), ["--add-dir ", "--model ", "a "]),
    "screen": (screen.parse, ["─\n", "❯\xa0", "\x1b[2m", "\x1b[0m", "\x1b]8;;\x1b\\", "a", "\n"]),
    "typing": (lambda text: keyboard.as_text(text, "/none"), [*'@".a ']),
    "mac": (lambda text: memory.of_mac(text, text), ["page size of ", "used = ", *"1. "]),
    "log": (lambda text: logs._last_in(text.encode(), b"OK"), ["\x1b[", *"1;O\n"]),
}


def grows_linearly(name, start, unit, end):
    def spent(length):
        text = start + unit * (length // len(unit)) + end
        gc.disable()
        began = time.thread_time()
        with suppress(Failure):
            PARSERS[name][0](text)
        return time.thread_time() - began

    try:
        return any(spent(SHORT * TIMES) < 3 * TIMES * spent(SHORT) + NOISE for _ in range(3))
    finally:
        gc.enable()


@pytest.mark.parametrize("name", PARSERS)
@share(0.2)
@given(st.data())
def test_any_repetition(name, data):
    piece = st.sampled_from(PARSERS[name][1])
    start, unit, end = (
        "".join(data.draw(st.lists(piece, min_size=least, max_size=3))) for least in (0, 1, 0)
    )
    assert grows_linearly(name, start, unit, end)


@pytest.mark.parametrize(
    ("name", "start", "unit", "end"),
    [
        ("redact", "", "-", ""),
        ("redact", "", "eyJ-", ""),
        ("defuse", "a", "_", "a"),
        ("shell", "", "<<E\n", ""),
        ("shell", "", "cd a;", "echo > b"),
        ("screen", "─\n❯\xa0", "\x1b[2ma", "\n─"),
        ("typing", "@", ".", "a"),
    ],
)
def test_repetitions_that_invite_backtracking(name, start, unit, end):
    assert grows_linearly(name, start, unit, end)
