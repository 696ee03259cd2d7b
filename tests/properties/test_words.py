"""Durations, clock times, settings, and text that is made safe."""

import math
import os
import re
import time
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from unittest import mock

import click
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from fleettools.act import keyboard
from fleettools.core import command, scrub, settings, words
from fleettools.core.verdict import CouldNotLook, Refused, WrongUsage
from fleettools.nudge.cli import moment
from tests.properties.tools import DAY, damaged, new_home, share, soup, zone, zones

UNITS = {"d": "days", "h": "hours", "m": "minutes", "s": "seconds"}


@given(st.dictionaries(st.sampled_from("dhms"), st.integers(0, 9999), min_size=1), st.booleans())
def test_a_duration_is_the_sum_of_its_parts(quarters, spaced):
    text = (" " * spaced).join(f"{number / 4:g}{unit}" for unit, number in quarters.items())
    length = timedelta(**{UNITS[unit]: number / 4 for unit, number in quarters.items()})
    assert words.parse_duration(text) == words.parse_duration(text.upper())
    assert words.parse_duration(text) == length.total_seconds()


@given(st.integers(0, 400 * DAY))
def test_a_duration_that_is_shown_can_be_typed_back(seconds):
    assert seconds * 2 / 3 <= words.parse_duration(words.duration(seconds)) <= seconds


@given(soup(*"0123456789.dhms -e²٣", "9" * 20, "9" * 400, most=5))
@example("9" * 400)
@example("9" * 20 + "d")
def test_any_duration_that_is_accepted_can_be_used(text):
    try:
        seconds = command.seconds(None, None, text)
    except click.BadParameter:
        return
    assert seconds >= 0
    assert words.moment(time.time() + seconds)
    assert words.duration(seconds)


@given(st.floats())
@example(1e18)
def test_any_time_that_another_program_gives_can_be_shown(epoch):
    assert re.fullmatch(r"\S+ \d\d:\d\d|an impossible time", words.moment(epoch))


SUMMER_TIME_ENDS = 1_919_916_000
nows = st.integers(1_800_000_000, 2_000_000_000) | st.integers(-DAY, DAY).map(
    lambda off: SUMMER_TIME_ENDS + off
)


@given(zones, nows, st.times(), st.sampled_from(["%H:%M", "%H:%M:00", "%I:%M %p", "%I:%M%p"]))
@example("EST5EDT,M3.2.0,M11.1.0", SUMMER_TIME_ENDS + 600, datetime(1, 1, 1, 1, 30), "%H:%M")
def test_a_time_of_day_is_the_next_such_time(name, now, clock, shape):
    with zone(name):
        at = moment(clock.strftime(shape), datetime.fromtimestamp(now))
        assert now < at <= now + DAY + 3600
        # The hour from 2:00 is missing on the day that summer time begins.
        hours = (2, 3) if clock.hour == 2 else (clock.hour,)
        assert time.localtime(at)[3:5] in [(hour, clock.minute) for hour in hours]


@given(zones, nows, st.integers(0, 364 * DAY))
def test_a_date_with_a_zone_is_that_instant(name, now, ahead):
    with zone(name):
        text = datetime.fromtimestamp(now + ahead, UTC).isoformat()
        assert moment(text, datetime.fromtimestamp(now)) == now + ahead


@given(st.sampled_from(["14:30", "9pm", "2030-05-01T09:00+02:00", "0001-01-01"]).flatmap(damaged))
def test_any_other_time_is_within_a_year_or_wrong_usage(text):
    now = datetime(2030, 1, 1)
    with suppress(WrongUsage):
        assert -60 <= moment(text, now) - now.timestamp() <= 366 * DAY


VALUES = ["true", "0", "7", "0.5", "20m", "off", "nan", "1e3", "9" * 30, '["a", "b"]', '{a = "b"}']
values = st.sampled_from(VALUES) | soup(*"[]{}\"'\\,=#\n\0\x1b\x7f a1", most=6)


@share(1.5)
@given(st.sampled_from(settings.names()), values)
def test_a_setting_is_refused_or_kept_as_it_was_given(name, text):
    try:
        value = settings.parse(name, text)
    except WrongUsage:
        return
    assert settings.parse(name, settings.show(value)) == value
    with new_home() as home:
        (home / "fleet.toml").write_text("# mine\n[pulse]\n")
        settings.put(name, value)
        assert settings.get(name) == value
        assert "# mine\n" in (home / "fleet.toml").read_text()


@given(damaged('[ccswitch]\nswitch_at = 0.5\ndebounce = "2m"\npace_exclude = ["a"]\n'))
def test_a_damaged_settings_file_gives_sound_values_or_could_not_look(text):
    with new_home() as home:
        (home / "fleet.toml").write_text(text)
        with suppress(CouldNotLook):
            rules = settings.load(settings.Ccswitch)
            assert 0 <= rules.switch_at <= 1
            assert math.isfinite(rules.debounce.seconds)


@given(soup(*"\x1b\x9b\r\n\t\x07\x7f\x85\u2028 a"))
def test_nothing_that_a_terminal_obeys_is_printed(text):
    controls = {c for c in words.printable(text) if unicodedata.category(c) == "Cc"}
    assert controls <= {"\t", "\n"}
    assert len(words.one_line(text).splitlines()) <= 1


@given(st.text(), st.text("ab ?"), st.text("*_`\"') "))
def test_a_question_is_the_last_line_however_it_is_dressed(before, asked, dress):
    assert "a?" in words.question_in(f"{before}\n{asked}a?{dress}\n")
    assert words.question_in(f"{before}?\n{asked}a.{dress}") is None


SECRET = "aB3dEf6hIj9kLm2n"
SHAPES = [
    shape.replace("{}", SECRET)
    for shape in (
        *"sk-ant-oat01-{} ghp_{} xoxb-{} AKIA{} eyJhbGciOiJI.{}.{} id-eyJhbGciOiJI.{}.{}".split(),
        *"https://me:{}@host/x https://me:p@{}@host hooks.slack.com/services/{}".split(),
        *('"api_key": "{}"', "--api-token {}", "Authorization: Basic {}", "bearer {}"),
        *("password={}", "password:   {}", "TOKEN\t= {}", "--key  {}", "password: 'a {}'"),
    )
]
noise = soup(*"-_.:=@/\"' \n", "eyJ", "sk-", "key", "://", "--", "bearer ", most=6)


@share(2)
@given(noise, st.sampled_from(SHAPES), noise)
def test_a_secret_is_removed_whatever_stands_around_it(before, shape, after):
    assert SECRET not in scrub.redact(f"{before} ; {shape} {after}")


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_of_secret_is_removed(shape):
    assert SECRET not in scrub.redact(shape)


@given(noise, st.text("ABC-/ .", min_size=8), noise)
def test_the_value_of_a_secret_variable_is_removed(before, value, after):
    with mock.patch.dict(os.environ, my_token=value):
        assert value not in scrub.redact(before + value + after)


@given(soup(*"@<>[]*`~|#&_ a"))
def test_defused_text_has_no_markup_and_keeps_its_words(text):
    safe = scrub.defuse(text)
    assert not set(safe) & set("@<>[]*`~|#&")
    assert not re.search(r"\b_|_\b", safe)
    assert [c for c in safe if c.isalnum()] == [c for c in text if c.isalnum()]
    assert scrub.defuse(f"{text} a__b").endswith(" a__b")


@given(soup(*'@"\\~#. \r\n\x1b', "file", "@file", '@"file"'))
def test_typed_text_changes_only_by_backslashes_before_mentions(tmp_path, text):
    (tmp_path / "file").touch()
    try:
        typed, _ = keyboard.as_text(text, str(tmp_path))
    except Refused:
        assert words.printable(text) != text.replace("\r\n", "\n")
    else:
        assert typed.replace("\\", "") == text.replace("\r\n", "\n").replace("\\", "") + " "
