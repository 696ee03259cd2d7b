"""What Claude Code gives us to read: its arguments, its screen, its transcripts and its usage."""

import json
import math
from contextlib import suppress
from datetime import UTC, datetime
from itertools import pairwise
from unittest import mock

from hypothesis import example, given
from hypothesis import strategies as st

from fleettools.ccswitch import probe
from fleettools.core.verdict import CouldNotLook
from fleettools.observe import billing, flags, screen, transcript
from tests.properties.tools import NOW, json_values, new_home, share, soup

SKIP, MODE = "--dangerously-skip-permissions", "--permission-mode"
modes = st.sampled_from(["plan", "default", "acceptEdits", "bypassPermissions"])
plain = st.sampled_from(["a", "a b", "a=b", "", "-"])
any_value = plain | st.sampled_from(["--", "--bare", SKIP, "-x"])
kept_flags = st.one_of(
    st.tuples(st.sampled_from([SKIP, "--verbose"]), st.just([])),
    st.tuples(st.just(MODE), modes.map(lambda mode: [mode])),
    st.tuples(st.sampled_from(["--model", "--system-prompt"]), any_value.map(lambda v: [v])),
    st.tuples(st.just("--add-dir"), st.builds(lambda a, b: [a, *b], any_value, st.lists(plain))),
)
dropped = st.sampled_from([[], [], ["--resume", "id"], ["-n", "name", "prompt"], ["--new=--bare"]])


@st.composite
def command_lines(draw):
    """Arguments, and the flags in them that shape the session."""
    meant, arguments = draw(st.lists(kept_flags, max_size=5)), []
    for flag, values in meant:
        joined = len(values) == 1 and draw(st.booleans())
        arguments += [*draw(dropped), *([f"{flag}={values[0]}"] if joined else [flag, *values])]
    return arguments + draw(st.sampled_from([[], ["--", SKIP], ["--model"]])), meant


@given(command_lines())
@example((["--add-dir", "a", "-"], [("--add-dir", ["a", "-"])]))
def test_the_flags_that_were_given_are_the_flags_that_are_read(line):
    arguments, meant = line
    assert list(flags.parse(arguments)) == meant


@given(command_lines(), modes.filter(lambda mode: mode != "bypassPermissions"))
@example(([SKIP, MODE, "plan"], [(SKIP, []), (MODE, ["plan"])]), "plan")
def test_a_session_comes_back_no_bolder_and_with_its_other_flags(line, mode):
    arguments, meant = line
    again = flags.in_mode(arguments, mode)
    assert flags.value(again, MODE) == mode
    assert not flags.has(again, SKIP)
    others = [each for each in flags.parse(again) if "permission" not in each[0]]
    assert others == [each for each in meant if "permission" not in each[0]]


RULE, DIM, CURSOR, PLAIN = "─" * 20, "\x1b[0;2m", "\x1b[7m", "\x1b[0m"
shown = st.characters(exclude_categories=["Cc", "Cs"]) | st.sampled_from("─❯!\xa0 a\u2028")
rows = st.lists(st.text(shown, max_size=8), min_size=1, max_size=3)
earlier = st.lists(
    st.sampled_from([RULE, "❯\xa0old", "❯ 1. Yes", f"{DIM}a{PLAIN}", ""]), max_size=4
)
colours = st.sampled_from(["", "\x1b[38;5;2m", "\x1b[38;2;2;2;2m", "\x1b[1m", "\x1b[48;5;2m"])


def pane(above, typed, footer="  plan mode on"):
    return screen.parse("\n".join([*above, RULE, "❯\xa0" + "\n  ".join(typed), RULE, footer]))


@given(earlier, rows, colours, st.booleans())
def test_whatever_is_typed_is_a_draft(above, typed, colour, cursor_first):
    first = CURSOR * cursor_first + typed[0][:1] + PLAIN + colour + typed[0][1:]
    seen = pane(above, [first, *typed[1:]])
    assert seen.draft == "\n  ".join(typed).strip()
    assert (seen.question, seen.planning) == (None, True)


@given(earlier, rows)
def test_a_suggestion_is_no_draft(above, more):
    assert pane(above, [f"{CURSOR}r{DIM}un{more[0]}", *more[1:]]).draft == ""


@given(soup(RULE, *"\n\r❯!\xa0;0123m²", "❯\xa0", "\x1b[", "\x1b]8;;", "\x1b\\", DIM, most=20))
def test_no_input_line_is_seen_where_there_is_no_prompt(captured):
    assert screen.parse(captured).draft is None or "\xa0" in captured


def record(kind, text, at=NOW, **more):
    stamp = datetime.fromtimestamp(at, UTC).isoformat()
    message = {"content": [{"type": "text", "text": text}], "id": "m", "model": "opus"}
    message |= {"stop_reason": "end_turn", "usage": {"input_tokens": 5}}
    return {"type": kind, "timestamp": stamp, "message": message} | more


def line_of(value):
    """As JavaScript writes it: only half of a surrogate pair is escaped."""
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace")


def written(home, lines, ending=b"\n"):
    (path := home / "projects/-w/sid.jsonl").parent.mkdir(parents=True)
    path.write_bytes(b"\n".join(lines) + ending)
    return str(path)


records = st.builds(
    record,
    st.sampled_from(["user", "assistant", "summary"]),
    soup("\n", "\u2028", "é" * 99, most=3),
    isSidechain=st.sampled_from([False, False, True]),
)


@given(st.lists(st.tuples(records, st.none() | st.integers(0, 150))), st.integers(1, 400))
def test_reading_backwards_finds_what_reading_forwards_does(entries, block):
    """Some lines are torn, as a crash leaves them, and perhaps within a character."""
    entries = [(record("user", "first"), None), *entries]
    whole = [each for each, cut in entries if cut is None and not each.get("isSidechain")]
    said = [x["message"]["content"][0]["text"] for x in whole if x["type"] != "summary"]
    with new_home() as home, mock.patch.object(transcript, "FIRST_BLOCK", block):
        path = written(home, [line_of(each)[:cut] for each, cut in entries])
        assert [line.message.text for line in transcript.backwards(path)] == said[::-1]
        assert [line.message.text for line in transcript.Follower("sid", "/w", 0).lines()] == said


@given(
    st.lists(st.integers(0, 10**6), max_size=6), st.sets(st.integers(1, 1200)), st.integers(1, 400)
)
def test_each_answer_is_billed_once_however_the_file_is_divided(outputs, cuts, block):
    lines = [record("user", '"output_tokens"')]
    for tokens in outputs:
        lines.append(record("assistant", "ok"))
        lines[-1]["message"]["usage"]["output_tokens"] = tokens
    with new_home() as home, mock.patch.object(billing, "BLOCK", block):
        path = written(home, map(line_of, [*lines, lines[-1]]), b"")  # the last is unfinished
        spans = pairwise([0, *sorted(cuts), 10**6])
        assert [row[3] for span in spans for row in billing.rows(path, *span)[0]] == outputs


@share(0.2)
@given(st.sampled_from(["\ud83d", "\ude00"]), st.text(max_size=3))
def test_a_prompt_that_was_cut_within_an_emoji_still_opens_a_turn(half, rest):
    with new_home() as home:
        lines = [record("assistant", "DONE", NOW - 999), record("user", f"go on {half}{rest}")]
        path = written(home, map(line_of, lines))
        assert transcript.last_real_turn(path)[0] == NOW
        assert transcript.tail(path).mid_turn


FIELDS = "type timestamp message origin isMeta quotaLimits subtype content attachment".split()
odd_records = st.builds(
    lambda kind, changes: line_of(record(kind, "Why?") | changes),
    st.sampled_from(["user", "assistant", "system", "attachment"]),
    st.dictionaries(st.sampled_from(FIELDS), json_values, max_size=1),
)


@given(st.lists(odd_records | json_values.map(line_of) | st.binary(max_size=9), max_size=4))
@example([b'{"type": "\xff"}'])
def test_a_transcript_of_any_shape_is_read_or_is_could_not_look(lines):
    readings = {
        lambda path: transcript.tail(path).heard_at: NOW,
        lambda path: transcript.last_real_turn(path)[0]: NOW,
        lambda path: (first := transcript.first_prompt(path)) and first.at: NOW,
        transcript.open_question: "Why?",
    }
    with new_home() as home:
        path = written(home, lines, b"")
        for read, expected in readings.items():
            with suppress(CouldNotLook):
                assert read(path) in (None, expected)


figures = st.integers(0, 120) | st.just("2030-05-01T09:00:00Z") | json_values
usage = st.fixed_dictionaries({"utilization": figures}, optional={"resets_at": figures})


@given(st.fixed_dictionaries({"five_hour": usage}, optional={"seven_day": usage | json_values}))
def test_usage_of_any_shape_can_be_kept_or_is_could_not_look(limits):
    with suppress(CouldNotLook):
        for window in probe._windows(limits, NOW, 100).values():
            assert math.isfinite(window.used)
            assert window.resets_at is None or math.isfinite(window.resets_at)
