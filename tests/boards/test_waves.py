import itertools
import random

import pytest

from fleettools.boards import waves
from fleettools.records.board import model
from tests.boards.conftest import items


def planned(*rows):
    return waves.plan(list(model.parse(items(*rows), "it").items.values()))


@pytest.mark.parametrize(
    ("one", "other", "verdict"),
    [
        ("src/a", "src/ab", "parallel"),
        ("src/a", "./SRC/a/b.py", "conflicting"),
        ("src\\a\\", "src/a", "conflicting"),
        ("src/a*.py", "src/ab.py", "conflicting"),
        ("src/*.py", "docs", "parallel"),
        ("**/*.py", "docs", "conflicting"),
        (".", "docs", "conflicting"),
        ("src/../docs", "lib", "unknown"),
        ("src/a,docs", "docs", "unknown"),
        ("src/a docs", "docs", "unknown"),
        ("src/{a,b}", "docs", "parallel"),
        ("", "docs", "unknown"),
    ],
)
def test_a_pair_is_parallel_only_when_that_is_shown(one, other, verdict):
    plan = planned(f"A; paths = '{one}'", f"B; paths = '{other}'")
    assert list(plan.pairs()) == [("A", "B", verdict)]
    assert len(plan.waves()) == 1 + (verdict != "parallel")


def test_on_any_board_a_wave_is_all_parallel_and_follows_what_it_depends_on():
    chance = random.Random(11)
    for _ in range(100):
        paths = [
            chance.sample(["a", "a/x", "a/y", "b", "c/z"], chance.randrange(3)) for _ in range(12)
        ]
        after = [
            chance.sample(range(n + 1, 12), min(11 - n, chance.randrange(2))) for n in range(12)
        ]
        plan = planned(*(f"{n}; paths = {paths[n]}; depends_on = {after[n]}" for n in range(12)))
        wave = {int(item): at for at, some in enumerate(plan.waves()) for item in some}
        assert all(wave[other] < wave[n] for n in range(12) for other in after[n])
        for one, other in itertools.combinations(range(12), 2):
            both = itertools.product(paths[one] or [""], paths[other] or [""])
            assert wave[one] != wave[other] or not any(
                x.startswith(y) or y.startswith(x) for x, y in both
            )
        verdicts = [verdict for *_, verdict in plan.pairs()]
        assert plan.counts() == {kind: verdicts.count(kind) for kind in plan.counts()}


def test_the_command_leaves_out_what_is_finished_and_refuses_a_circle(bare_box, plans):
    plans.publish(
        items(
            "A; cancelled = true",
            "B; depends_on = 'A'; paths = 'b'",
            "C; paths = 'c'; deps = 'B'",
            "D",
        )
    )
    answer = bare_box.json("fleet", "board", "optimizer", "launch", "--pairs")
    assert (answer["waves"], answer["without_paths"]) == ([["B", "C"], ["D"]], ["D"])
    assert answer["notes"] == ["No tool reads deps; the field is depends_on."]
    plans.publish(items("A; depends_on = 'B'", "B; depends_on = 'A'"))
    assert "wait for each other" in bare_box.fails(1, "fleet", "board", "optimizer", "launch")
