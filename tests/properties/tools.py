"""Strategies and surroundings that several properties share."""

import os
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from hypothesis import settings
from hypothesis import strategies as st

NOW, HOUR, DAY = 1_900_000_000, 3600, 86400

json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)


def share(fraction, **more):
    """For a property whose examples are dear."""
    return settings(max_examples=round(settings.default.max_examples * fraction), **more)


def soup(*pieces, most=12):
    """Text made of a format's own pieces, with any other character among them."""
    piece = st.sampled_from(pieces)
    return st.lists(piece | piece.map(str) | st.characters(codec="utf-8"), max_size=most).map(
        "".join
    )


@st.composite
def damaged(draw, text):
    """`text`, with a few stretches cut out, repeated or replaced."""
    odd = st.sampled_from(["", "\n", " ", ".", ",", ":", "-", "²", "\0", "\x85", "9" * 400])
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(text)))
        end = start + draw(st.integers(0, 6))
        new = draw(odd | st.just(text[start:end] * 2) | st.text(max_size=2))
        text = text[:start] + new + text[end:]
    return text


@contextmanager
def new_home():
    """An empty folder for one example, which is also its `~/.claude`."""
    with tempfile.TemporaryDirectory(dir=os.environ["HOME"]) as folder:
        real = os.path.realpath(folder)
        with mock.patch.dict(os.environ, FLEET_HOME=real):
            yield Path(real)


@contextmanager
def zone(name):
    try:
        with mock.patch.dict(os.environ, TZ=name):
            time.tzset()
            yield
    finally:
        time.tzset()


zones = st.sampled_from(["UTC0", "EST5EDT,M3.2.0,M11.1.0", "IST-5:30"])
