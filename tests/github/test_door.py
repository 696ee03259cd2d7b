import jsonschema
import pytest

from fleettools.core import github_names
from fleettools.core.verdict import WrongUsage
from tests.support.github import description

MERGED = ("fleet", "github", "merged")


@pytest.mark.parametrize(
    "written",
    ["acme/app#7", " Acme/App#7\r\n", "https://github.com/acme/app/pull/7/files#r1", "7", "#7"],
)
def test_a_pull_request_is_named_in_any_usual_way(written):
    assert github_names.pull(written, "acme/app") == ("acme/app", 7)


@pytest.mark.parametrize(
    "written", ["", "acme/app", "acme/app#0", "acme/..#1", "-x/y#1", "a/b#1/merge", "a/b?x=#1"]
)
def test_nothing_else_becomes_part_of_an_address(written):
    with pytest.raises(WrongUsage):
        github_names.pull(written)


def test_a_number_is_in_the_current_repository_and_no_other_host_is_asked(bare_box, github):
    commit = (pull := github.app.pull()).merge()
    assert "gh finds none here" in bare_box.fails(2, *MERGED, 1)
    bare_box.commit(bare_box.project)
    bare_box.git(bare_box.project, "remote", "add", "origin", "https://github.localhost/acme/app")
    for written in (1, pull.name, pull.url):
        assert bare_box.json(*MERGED, written)["merge_commit"] == commit
    assert "GH_HOST" in bare_box.fails(64, *MERGED, "https://other.example/acme/app/pull/1")


def test_whatever_hides_an_answer_is_could_not_look(bare_box, github):
    pull = github.app.pull()
    assert "is open" in bare_box.fails(1, *MERGED, pull.name)
    assert "may not see it" in bare_box.fails(2, *MERGED, "acme/private#1")
    assert "gh is not on PATH" in bare_box.fails(2, *MERGED, pull.name, env=bare_box.without("gh"))
    github.fail("", 502, "Bad Gateway")
    assert "502" in bare_box.fails(2, *MERGED, pull.name)
    github.limit()
    assert "rate limit is reached until" in bare_box.fails(2, *MERGED, pull.name)


def test_a_second_reading_costs_nothing_and_a_damaged_cache_only_that(bare_box, github):
    pull = github.app.pull()
    for _ in range(2):
        bare_box.fails(1, *MERGED, pull.name, env={"GH_FORCE_TTY": "80", "CLICOLOR_FORCE": "1"})
    next((bare_box.config / "jobs/github/cache").iterdir()).write_text("{")
    bare_box.fails(1, *MERGED, pull.name)
    assert [status for _, status in github.asked] == [200, 304, 200]
    pull.merge()
    bare_box.ok(*MERGED, pull.name)


def test_a_merge_is_an_observed_acceptance_check(bare_box, github):
    pull = github.app.pull()
    bare_box.ok("fleet", "task", "register", "ship", "--owned-paths", "x")
    bare_box.fails(64, "fleet", "task", "accept", "ship", "pr:1 merged")
    bare_box.ok("fleet", "task", "accept", "ship", f"pr:{pull.url} merged")
    assert "fail (observed) pr:acme/app#1 merged" in bare_box.fails(
        1, "fleet", "task", "check", "ship"
    )
    pull.merge()
    assert "pass (observed)" in bare_box.ok("fleet", "task", "check", "ship")
    github.limit()
    bare_box.fails(2, "fleet", "task", "check", "ship")


def test_the_stand_in_cannot_say_what_github_would_not():
    route = "GET /repos/{owner}/{repo}/pulls/{pull_number}"
    with pytest.raises(jsonschema.ValidationError):
        description.reply(route, 200, '{"state": "merged"}')
    with pytest.raises(KeyError):
        description.reply(route, 200, '{"made_up": 1}')
    with pytest.raises(AssertionError):
        description.check_request(route, {"made_up": "1"}, None)
