"""The audit passes a clean record, and catches each violation that is planted in it."""

import json

import pytest

from fleettools.core.verdict import Verdict
from fleettools.rehearsal.soak import transcripts
from fleettools.rehearsal.soak.audit import Audit
from fleettools.rehearsal.soak.cli import judge
from fleettools.rehearsal.soak.ledger import (
    HUNG,
    QUEUE,
    Call,
    Draft,
    Grant,
    Ledger,
    Life,
    Message,
    Project,
    Promise,
    Recall,
    new_mark,
)
from fleettools.rehearsal.soak.transcripts import Event


def life(pid, sid, born, until, *, slug=None, resumed=False, unchecked=False):
    return Life(pid, sid, slug or sid, resumed, born, until, until, until + 0.1, unchecked)


class Story:
    """Under a cap of two: a runs until 50, b until 100, and c from 60. Nothing went wrong."""

    def __init__(self):
        self.first = Message(QUEUE, "a", 10, 11, Promise.ONCE)
        self.second = Message(QUEUE, "a", 12, 13, Promise.ONCE)
        self.draft = Draft(2, mark := new_mark(), f"on {mark}", 20, f"on {mark}", erased=True)
        self.told = {"a": [], "b": [], "c": []}
        self.crashes = ""
        self.ledger = Ledger(
            cap=2,
            calls=[Call(10, 11, ["msg"], 0, "OK", "")],
            messages=[self.first, self.second],
            drafts=[self.draft],
            lives=[life(1, "a", 0, 50), life(2, "b", 1, 100), life(3, "c", 60, 100)],
            grants=[Grant("shared", "a", 30), Grant("shared", "b", 55)],
            recalls={sid: Recall(200) for sid in self.told},
        )
        self.project = self.ledger.project = Project(
            wakes={"heard": True, "waits": True, "killed": False},
            excused=["waits"],
            merges={"#1": (True, True), "#2": (False, False)},
            written=["#1"],
            on_the_board=["#1"],
            announced=["A"],
            runs={"job": 1},
        )
        self.wake("heard")
        self.turn("a", 14, self.first.mark)
        self.turn("a", 16, self.second.mark)

    def turn(self, sid, at, mark):
        self.told[sid] += [Event(at, f"Read {mark}"), Event(at + 1, "", ends_turn=True)]
        marks = self.ledger.recalls[sid].marks
        marks[mark] = marks.get(mark, 0) + 1

    def wake(self, words):
        self.told["c"] += [Event(61, f"[wake 1 from fleet blocked] {words}"), Event(62, "", True)]

    def send(self, promise):
        self.ledger.messages.append(message := Message("msg", "b", 20, 21, promise))
        return message.mark

    def results(self):
        return Audit(self.ledger, self.told, self.crashes).results()

    def broken(self):
        return [case for result in self.results() for case in result.broken]


@pytest.fixture
def story():
    return Story()


def test_a_clean_record_is_ok_with_every_invariant_checked(story):
    assert judge(story.results(), []) == (Verdict.OK, "all 13 invariants held")


VIOLATIONS = {
    "never arrived": lambda s: s.send(Promise.ONCE),
    "arrived 2 times": lambda s: s.turn("a", 20, s.first.mark),
    "was refused, and arrived": lambda s: s.turn("b", 22, s.send(Promise.NEVER)),
    "arrived in a": lambda s: s.turn("a", 22, s.send(Promise.ONCE)),
    "was stuck": lambda s: s.ledger.overdue.append(s.first.mark),
    "overtook": lambda s: s.told.update(a=s.told["a"][2:] + s.told["a"][:2]),
    "was sent": lambda s: s.turn("b", 22, s.draft.mark),
    "became 'on /exit'": lambda s: setattr(s.draft, "last_shown", "on /exit"),
    "was lost when process 2": lambda s: setattr(s.draft, "erased", False),
    "was in a turn": lambda s: s.told["a"].append(Event(49, "")),
    "3 sessions under a cap of 2": lambda s: s.ledger.lives.append(life(4, "d", 70, 80)),
    "given to b while a had it": lambda s: s.ledger.grants.append(Grant("shared", "b", 40)),
    "given to c while b had it": lambda s: setattr(s.ledger.lives[2], "slug", "b"),
    "ran in 2 and 4 at once": lambda s: s.ledger.lives.append(life(4, "b", 52, 58, resumed=True)),
    "did not resume": lambda s: setattr(s.ledger.recalls["b"], "problem", "it did not resume"),
    "never tried": lambda s: s.ledger.recalls.pop("b"),
    "another history": lambda s: s.ledger.recalls["a"].marks.pop(s.first.mark),
    "heard arrived 2 times": lambda s: s.wake("heard"),
    "waits arrived 0 times": lambda s: s.project.excused.clear(),
    "#2 was merged": lambda s: s.project.merges.update({"#2": (False, True)}),
    "on the board 0 times": lambda s: s.project.on_the_board.clear(),
    "announced 2 times": lambda s: s.project.announced.append("A"),
    "job ran 2 times": lambda s: s.project.runs.update(job=2),
    "msg hung": lambda s: setattr(s.ledger.calls[0], "exit", HUNG),
    "KeyError": lambda s: setattr(s, "crashes", "watcher: KeyError\n"),
}


@pytest.mark.parametrize("words", VIOLATIONS)
def test_a_planted_violation_is_the_one_thing_found(story, words):
    VIOLATIONS[words](story)
    (case,) = story.broken()
    assert words in case
    assert judge(story.results(), ["tmux dies"])[0] is Verdict.REFUSED


def test_an_unconfirmed_message_may_come_once_or_never_but_not_twice(story):
    mark = story.send(Promise.AT_MOST_ONCE)
    for at in (22, 24):
        assert story.broken() == []
        story.turn("b", at, mark)
    assert len(story.broken()) == 1


def test_only_the_start_that_said_it_could_not_look_may_pass_the_cap(story):
    story.ledger.lives.append(life(4, "d", 70, 90, unchecked=True))
    assert story.broken() == []
    story.ledger.lives.append(life(5, "e", 75, 80))
    assert "process 5" in story.broken()[0]


def test_an_unchecked_start_counts_against_those_that_come_well_after_it(story):
    story.ledger.lives.append(life(4, "d", 55, 90, unchecked=True))
    assert story.broken() == []
    story.ledger.lives[-1].born = 30
    assert story.broken() == ["process 3 of c made 3 sessions under a cap of 2"]


def test_the_death_of_tmux_excuses_only_the_sessions_that_ran_then(story):
    story.draft.erased = False
    story.told["a"].append(Event(49, ""))
    story.told["b"].append(Event(99, ""))
    story.ledger.tmux_deaths.append((99.5, 99.6))
    assert story.broken() == ["a was in a turn when process 1 ended"]


def test_too_little_to_judge_is_could_not_look(story):
    assert judge(story.results(), ["tmux dies"])[0] is Verdict.COULD_NOT_LOOK
    story.ledger.cap = 3
    verdict, reason = judge(story.results(), [])
    assert (verdict, reason.endswith("the cap held")) == (Verdict.COULD_NOT_LOOK, True)


def test_a_message_has_arrived_when_it_is_a_prompt_and_not_when_it_is_only_enqueued(tmp_path):
    records = [
        {"type": "queue-operation", "operation": "enqueue", "content": "one"},
        {"type": "user", "message": {"content": "one"}},
        {"type": "assistant", "message": {"stop_reason": "tool_use"}},
        {"type": "user", "message": {"content": [{"type": "tool_result", "content": "one"}]}},
        {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "two"}},
        {"type": "assistant", "message": {"stop_reason": "end_turn"}},
        {"type": "user", "message": {"content": "<command-name>/exit</command-name>"}},
    ]
    lines = [json.dumps(each | {"timestamp": "2030-01-01T00:00:00Z"}) for each in records]
    (folder := tmp_path / "projects/p").mkdir(parents=True)
    (folder / "a.jsonl").write_text("\n".join([*lines, '{"torn']))
    events = transcripts.read(tmp_path, "a")
    assert [event.prompt for event in events] == ["one", "", "", "two", ""]
    assert [event.ends_turn for event in events] == [False] * 4 + [True]
