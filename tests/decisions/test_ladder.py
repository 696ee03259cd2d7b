"""The real claude and codex, on the stand-in API."""

import json
from pathlib import Path

import pytest

from fleettools.decisions import ladder
from fleettools.rehearsal.stand_in import Limit, Reply
from tests.decisions.test_blocks import letters, raised, worker
from tests.support import agents, mac

DECLINE = Reply('{"decision": "decline", "reason": "it costs money"}')


def choose(option):
    return Reply(
        f'```json\n{{"decision": "choose", "option": {option}, "reason": "why {option}"}}\n```'
    )


class Models:
    def __init__(self, box):
        self.box, self.session, self.asked = box, worker(box), []
        agents.add_codex(box, f'mcp_servers.own.command = "{box.project}/server"')
        mac.program(box.project, "server", f"touch {box.project}/started")
        box.set("decide.enabled", "true")
        box.api.without_tools = box.api.model = self._answer

    def _answer(self, request):
        name = "codex" if "input" in request.body else "claude"
        self.asked.append((name, request))
        return self.steps[name].pop(0)

    def decide(self, code, claude, codex, question=None):
        self.steps, self.asked = {"claude": claude, "codex": codex}, []
        self.id = raised(
            self.box, self.session, question or f"Which store? {id(self.steps)} {claude} {codex}"
        )
        return self.box.json("fleet", "decide", self.id, code=code)


@pytest.fixture
def models(bare_box, webhook):
    return Models(bare_box)


def test_agreement_rules_on_one_snapshot_with_no_tools_and_wakes_no_person(models, webhook):
    box = models.box
    ruling = models.decide(0, [choose(2)], [choose(2)], "Which? token=ghp_" + "a" * 36)
    assert (ruling["ruling"], ruling["answer"]) == ("agreed", "Redis")
    receipt = json.loads(Path(ruling["receipt"]).read_text())
    assert "ghp_a" not in receipt["snapshot"]
    for _, request in models.asked:
        assert receipt["snapshot"].strip() in request.history
        assert not request.body.get("tools")
    assert not (box.project / "started").exists()
    assert "the models claude and codex, and no person" in letters(box)[0]["text"]
    assert (box.task("store")["state"], webhook.messages) == ("active", [])


def test_disagreement_gets_one_reconsideration_and_then_a_person(models, webhook):
    assert models.decide(0, [choose(1), choose(2)], [choose(2), choose(2)])["answer"] == "Redis"
    assert all("why 1" in x.prompt and "why 2" in x.prompt for _, x in models.asked[2:])
    assert models.decide(1, [choose(1), choose(1)], [choose(2), Limit()])["ruling"] == "disagreed"
    assert f"fleet blocked answer {models.id}" in webhook.messages[0]
    models.box.fails(1, "fleet", "decide", models.id)
    assert len(models.asked) == 4


def test_a_walled_model_falls_to_the_other_and_the_canary_says_so(models, webhook):
    box = models.box

    def canary():
        asked = len(models.asked)
        state = box.json("fleet", "decide", "--canary")["state"]
        assert (len(models.asked), f"LADDER {state}" in box.log("decide")) == (asked, True)
        return state

    assert canary() == "OK"
    assert models.decide(0, [Limit()], [choose(1)])["ruling"] == "ruled alone"
    assert "the model codex," in letters(box)[0]["text"]
    assert (canary(), webhook.messages) == ("DEGRADED", [])
    models.decide(2, [Limit()], [Limit()], "Again?")
    assert (canary(), len(webhook.messages)) == ("DOWN", 1)
    models.decide(0, [choose(1)], [Limit()], "Again?")


@pytest.mark.parametrize(
    ("claude", "codex"),
    [
        ([DECLINE], [choose(1)]),
        ([choose(1)], [Reply("I would rather not say.")]),
        ([Reply("", stop_reason="refusal")] * 3, [choose(1)]),
    ],
    ids=["as asked", "in prose", "by the API"],
)
def test_a_refusal_is_final_however_willing_the_other_model_is(models, claude, codex):
    box = models.box
    assert models.decide(1, list(claude), list(codex), "Spend it?")["ruling"] == "declined"
    box.ok("fleet", "blocked", "withdraw", models.id, env=models.session.env)
    assert "only a person" in models.decide(1, [choose(1)], [choose(1)], "spend it")["reason"]
    box.ok("fleet", "puller")
    assert (models.asked, letters(box)) == ([], [])


def test_it_is_off_until_turned_on_and_what_is_a_persons_reaches_no_model(bare_box):
    box, session = bare_box, worker(bare_box)
    mac.program(box.bin, "oracle", f"cat >> {box.project}/asked; echo '{choose(1).text}'")
    box.set("decide.models", json.dumps(["cmd:oracle", "cmd:KEY=secret nonesuch"]))
    assert "this is off" in box.fails(1, "fleet", "decide", usual := raised(box, session))
    box.set("decide.enabled", "true")
    for flag in ("--irreversible", "--out-of-plan"):
        box.fails(1, "fleet", "decide", raised(box, session, f"May I {flag}?", flag))
    assert not (box.project / "asked").exists()
    assert "secret" not in box.ok("fleet", "decide", usual) + box.ok("fleet", "decide", "--canary")
    box.fails(64, "fleet", "config", "decide.models", "claude")


@pytest.mark.parametrize(
    "said",
    [
        '{"decision": "choose", "option": 3}',
        '{"decision": "choose", "option": true}',
        '{"decision": "choose", "option": 1} or {"decision": "decline"}',
        '{"option": 1}',
        '{"a":' * 5000,
    ],
    ids=lambda said: said[:40],
)
def test_anything_but_one_clear_choice_is_a_refusal(said):
    assert ladder.vote_in("it", said, options=2).stance is ladder.Stance.DECLINED
