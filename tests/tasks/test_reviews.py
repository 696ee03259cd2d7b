import pytest

from fleettools.tasks.reviews import objections, parse

HEAD = "a" * 40
FIRST = f"APPROVED\nhead: {HEAD}\nmodel: claude-opus-5\nframing: the caller\ncontract: criteria\n"
SECOND = f"APPROVED\nhead: {HEAD}\nmodel: gpt-6\nframing: the data\ncontract: hazard\n"


@pytest.mark.parametrize(
    ("old", "new", "objection"),
    [
        ("", "", None),
        ("\n", "\r\n\r\n", None),
        ("model:", "- **Model**:", None),
        ("hazard\n", "hazard\nfinding: low: a name\nfinding: HIGH (resolved): a race", None),
        ("APPROVED", "NOT APPROVED", "does not approve"),
        (HEAD, "b" * 40, "1 of 2"),
        (HEAD, HEAD[:12], "1 of 2"),
        ("gpt-6", "Sonnet 5", "same family"),
        ("gpt-6", "unknown", "gives no family"),
        ("the data", "The Caller.", "same framing"),
        ("framing: the data", "", "gives no framing"),
        ("hazard", "criteria", "same contract"),
        ("hazard\n", "hazard\nfinding: medium: it is not resolved", "unresolved"),
        ("hazard\n", "hazard\nfinding: high (unresolved): a race", "unresolved"),
        ("hazard\n", "hazard\nFinding 2: high: a race", "unresolved"),
        ("hazard\n", "hazard\n- **High**: a race", "unresolved"),
        ("hazard\n", "hazard\nfinding: a race", "unresolved"),
        ("hazard\n", "hazard\nFinding 1 (high): a race", "unresolved"),
        ("hazard\n", "hazard\n1. finding: high: a race", "unresolved"),
        ("hazard\n", "hazard\nFindings:\n- [HIGH] a race", "unresolved"),
        ("hazard\n", "hazard\nfinding: high (not resolved): a race", "unresolved"),
        ("hazard\n", "hazard\nseverity: medium", "unresolved"),
        ("hazard\n", "hazard\nFindings: none", None),
        ("hazard\n", "hazard\nFinding 1 (low): a name", None),
        ("hazard\n", "hazard\nA high-level look: fine", None),
    ],
)
def test_two_reviews_must_differ_in_all_three_and_leave_nothing_open(old, new, objection):
    found = objections([parse(FIRST, "1"), parse(SECOND.replace(old, new), "2")], HEAD)
    assert objection in found[0] if objection else found == []


def test_a_third_review_of_the_head_can_still_stop_it():
    third = parse(SECOND.replace("APPROVED", "REJECTED").replace(HEAD, HEAD[:12]), "3")
    assert objections([parse(FIRST, "1"), parse(SECOND, "2"), third], HEAD) == [
        "3 does not approve"
    ]


def test_they_are_of_the_tasks_exact_head(bare_box, task):
    box, project = bare_box, bare_box.project
    box.commit(project, code="1")
    task("register one --owned-paths .")
    (project / "reviews").mkdir()
    for name, text in (("1.md", FIRST), ("2.md", SECOND)):
        (project / "reviews" / name).write_text(
            text.replace(HEAD, box.git(project, "rev-parse", "HEAD"))
        )
    task("review-check one reviews")
    task("review-check one reviews/1.md reviews/1.md", 1)
    (project / "code").write_text("2")
    assert "uncommitted" in task("review-check one reviews", 1)["reason"]
    box.commit(project, code="2")
    assert "0 of 2" in task("review-check one reviews", 1)["objections"][0]
    task("review-check one reviews --head HEAD~")
    task("review-check one reviews --head nowhere", 2)
