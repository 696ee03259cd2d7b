import random

from fleettools.ccswitch import tally
from tests.support.dummies import Dummy, asked, jsonl, said


def answer(id, output=5, written=0, read=0, **fields):
    line = said("text", id=id, **fields)
    line["message"]["usage"] = {
        "input_tokens": 1,
        "output_tokens": output,
        "cache_creation_input_tokens": written,
        "cache_read_input_tokens": read,
    }
    return line


def test_a_message_counts_once_at_its_largest_and_cold_rewrites_are_shown_apart(bare_box):
    first = answer("m1", 9, written=1000, ago=7300)
    one = Dummy(bare_box, answer("m1", 2, written=1000, ago=7300), first)
    one.append(answer("m2", written=50, read=1000, ago=7200), answer("m3", written=1100))
    one.append(asked('it said "output_tokens": 99') | {"toolUseResult": {"output_tokens": 99}})
    Dummy(bare_box, first)  # a fork
    (agent := one.transcript.with_suffix("") / "subagents/agent-1.jsonl").parent.mkdir(parents=True)
    agent.write_text(jsonl(answer("m4", 100)) + '{"torn": "output_tokens"\n')
    for by in ("day", "session", "account", "task"):
        found = bare_box.json("ccswitch", "usage", "--by", by)
        assert found["totals"] == {
            "input_tokens": 4,
            "output_tokens": 119,
            "cache_creation_input_tokens": 2150,
            "cache_read_input_tokens": 1000,
        }
        assert found["cold_rewrites"] == {"answers": 1, "tokens": 1051}
    assert one.sid in bare_box.ok("ccswitch", "usage", "--by", "session").splitlines()[1]

    one.append(answer("m5") | {"timestamp": 5})
    assert one.sid in bare_box.fails(2, "ccswitch", "usage")


def test_the_cache_always_agrees_with_a_plain_count(tmp_path, monkeypatch):
    monkeypatch.setattr(tally, "SPAN", 700)
    (folder := tmp_path / ".claude/projects/p").mkdir(parents=True)
    chance, whole, rest = random.Random(5), {}, {}
    for _ in range(120):
        path = folder / f"{chance.randrange(4)}.jsonl"
        if chance.random() < 0.08:
            path.unlink(missing_ok=True)
            whole[path], rest[path] = [], ""
        else:
            new = [
                (f"m{chance.randrange(150)}", chance.randrange(1, 50))
                for _ in range(chance.randrange(1, 6))
            ]
            text = rest.get(path, "") + jsonl(*(answer(*each) for each in new))
            cut = len(text) - chance.choice([0, 0, 30])  # the last line may be unfinished
            with path.open("a") as file:
                file.write(text[:cut])
            whole[path], rest[path] = whole.get(path, []) + new, text[cut:]
        written = [
            each for p, lines in whole.items() for each in (lines[:-1] if rest[p] else lines)
        ]
        parts, problems = tally.read()
        counted = sum(each[2] for part in parts for each in part.sums.values())
        assert (counted, problems) == (sum(dict(sorted(written)).values()), [])


def test_an_answer_that_was_cut_inside_a_character_still_counts(bare_box):
    Dummy(bare_box, said("half \ud83d"))
    assert bare_box.json("ccswitch", "usage")["answers"] == 1
