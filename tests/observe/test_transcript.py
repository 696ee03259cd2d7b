import random

import pytest

from fleettools.core.verdict import CouldNotLook
from fleettools.observe import transcript
from tests.support.dummies import asked, jsonl, line, said, tool_result, turn_end


@pytest.fixture
def written(tmp_path):
    def write(*parts):
        path = tmp_path / "transcript.jsonl"
        path.write_text("".join(part if isinstance(part, str) else jsonl(part) for part in parts))
        return str(path)

    return write


def compact(**metadata):
    return line("system", subtype="compact_boundary", compactMetadata=metadata)


def test_context_comes_from_the_main_chains_last_real_request(written):
    error = said("API Error", tokens=10, model="<synthetic>", isApiErrorMessage=True)
    side = said("sub-agent", tokens=7, isSidechain=True)
    path = written(said("a", tokens=100), said("b", tokens=900), side, asked("x"), error)
    assert transcript.tail(path).context == 900


def test_context_is_right_straight_after_a_compact(written):
    before = (asked("x"), said("a", tokens=900_000))
    assert transcript.tail(written(*before, compact(postTokens=4000))).context == 4000
    assert transcript.tail(written(*before, compact())).context is None
    after = said("b", tokens=5000)
    assert transcript.tail(written(*before, compact(postTokens=4000), after)).context == 5000


def test_a_message_written_as_several_lines_is_one_answer(written):
    path = written(said("old"), asked("x"), said("one", id="m"), said("two", id="m"), turn_end())
    assert transcript.last_answer(transcript.backwards(path)) == "one\ntwo"
    assert transcript.tail(path).said == "two"


def test_remarks_between_tool_calls_are_not_the_last_answer(written):
    path = written(said("answer"), asked("x"), said("Let me look", stop="tool_use"))
    assert transcript.last_answer(transcript.backwards(path)) == "answer"


def test_torn_lines_and_unknown_types_are_passed_over(written):
    odd = {"type": "new-thing", "message": 7}
    path = written(said("whole"), odd, '{"type":"user","mess\n', "\n", '{"type":"assist')
    assert transcript.tail(path).said == "whole"


@pytest.mark.parametrize("content", ["not a transcript\n", '{"type":"assistant","message":7}\n'])
def test_a_shape_that_cannot_be_read_is_could_not_look(written, content):
    with pytest.raises(CouldNotLook, match=r"transcript\.jsonl"):
        transcript.tail(written(content))


def test_a_reading_stops_at_the_last_turn_however_long_the_file(written, monkeypatch):
    path = written(*[asked("x" * 1000), said("y")] * 2000, said("newest"), turn_end())
    read, pread = [], transcript.os.pread
    monkeypatch.setattr("os.pread", lambda fd, size, at: read.append(size) or pread(fd, size, at))
    assert transcript.tail(path).said == "newest"
    assert sum(read) == transcript.FIRST_BLOCK


def test_a_reading_gives_up_rather_than_read_for_ever(written, monkeypatch):
    monkeypatch.setattr(transcript, "REACH", 2**16)
    with pytest.raises(CouldNotLook, match="no whole turn"):
        transcript.tail(written(said("far back"), tool_result("x" * 2**18)))


@pytest.mark.parametrize("seed", range(5))
def test_backwards_gives_every_line_whatever_their_lengths(written, monkeypatch, seed):
    chance = random.Random(seed)
    monkeypatch.setattr(transcript, "FIRST_BLOCK", chance.randint(1, 400))
    texts = ["é" * chance.choice([1, 90, 4000]) + str(n) for n in range(60)]
    found = transcript.backwards(written(*map(said, texts)))
    assert [each.message.text for each in found] == texts[::-1]


def test_a_transcript_is_found_under_an_odd_or_long_directory(box):
    for name in ("sp ace.é🙂#{x};", "long" * 55):
        (folder := box.home / name).mkdir()
        box.trust(folder)
        session = box.start(f"t{len(name)}", "--cwd", folder, "--goal", "hello")
        assert box.ok("fleet", "last", session.sid) == "ok"
        assert session.row()["cwd"] == str(folder)
