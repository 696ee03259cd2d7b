"""What each of GitHub's routes answers. A list is cut into pages by the server."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from fleettools.rehearsal.github.repository import Json, Repository

Route = Callable[..., object]

ROUTES: dict[str, Route] = {}
REPO = "/repos/{owner}/{repo}"


class Error(Exception):
    def __init__(self, status: int, message: str = "Not Found", **headers: str) -> None:
        self.status, self.message, self.headers = status, message, headers


class Counted(NamedTuple):
    key: str
    items: list[Json]


class Text(NamedTuple):
    """GitHub sends it from another address."""

    content: str


def route(path: str, method: str = "GET") -> Callable[[Route], Route]:
    return lambda answer: ROUTES.setdefault(f"{method} {REPO}{path}", answer)


ROUTES["GET /user"] = lambda repo: {"login": "author", "type": "User"}


@route("")
def repository(repo: Repository) -> Json:
    return {"full_name": repo.name, "default_branch": "main", "allow_squash_merge": True}


@route("/pulls")
def pulls(repo: Repository, state: str = "open", sort: str = "", direction: str = "") -> list[Json]:
    assert (sort, direction) == ("updated", "desc")
    brief = [
        {k: v for k, v in dict(pull.fields).items() if not k.startswith(("mergeable", "changed_"))}
        for pull in list(repo.pulls.values())
        if state in ("all", pull.fields["state"])
    ]
    return sorted(brief, key=lambda pull: pull["updated_at"], reverse=True)


@route("/pulls/{pull_number}")
def pull(repo: Repository, pull_number: str) -> Json:
    return repo.pulls[int(pull_number)].fields


@route("/pulls/{pull_number}/reviews")
def reviews(repo: Repository, pull_number: str) -> list[Json]:
    return repo.pulls[int(pull_number)].reviews


@route("/pulls/{pull_number}/comments")
def comments(repo: Repository, pull_number: str) -> list[Json]:
    return repo.pulls[int(pull_number)].comments


@route("/pulls/{pull_number}/files")
def files(repo: Repository, pull_number: str) -> list[Json]:
    return repo.pulls[int(pull_number)].files


@route("/pulls/{pull_number}/merge", "PUT")
def merge(repo: Repository, pull_number: str, merge_method: str, sha: str | None = None) -> Json:
    pull = repo.pulls[int(pull_number)]
    if sha not in (None, pull.sha):
        raise Error(409, "Head branch was modified. Review and try the merge again.")
    if not pull.fields["mergeable"]:
        raise Error(405, "Pull Request is not mergeable")
    pull.merges.append(merge_method)
    return {"sha": pull.merge(), "merged": True}


@route("/branches/{branch}")
def branch(repo: Repository, branch: str) -> Json:
    checks = [{"context": k, "app_id": v} for k, v in repo.required.items() if branch == "main"]
    demands = {"contexts": [each["context"] for each in checks], "checks": checks}
    return {"commit": {"sha": repo.tips[branch]}, "protection": {"required_status_checks": demands}}


@route("/rules/branches/{branch}")
def rules(repo: Repository, branch: str) -> list[Json]:
    return repo.rules if branch == "main" else []


@route("/commits/{ref}")
def commit(repo: Repository, ref: str) -> Json:
    if not (found := [sha for sha in repo.commits if sha.startswith(repo.tips.get(ref, ref))]):
        raise Error(422, f"No commit found for SHA: {ref}")
    return {"sha": found[0]}


@route("/commits/{ref}/check-runs")
def check_runs(repo: Repository, ref: str, filter: str = "latest") -> Counted:
    found = [each for each in repo.check_runs if each["head_sha"] == ref]
    latest = {(each["name"], each["check_suite"]["id"]): each for each in found}
    return Counted("check_runs", found if filter == "all" else list(latest.values()))


@route("/commits/{ref}/statuses")
def statuses(repo: Repository, ref: str) -> list[Json]:
    return [status for sha, status in repo.statuses if sha == ref]


@route("/check-runs/{check_run_id}/annotations")
def notes(repo: Repository, check_run_id: str) -> list[Json]:
    said = repo.annotations.get(int(check_run_id), [])
    return [{"path": "test.py", "annotation_level": "failure", "message": each} for each in said]


@route("/actions/workflows")
def workflows(repo: Repository) -> Counted:
    return Counted("workflows", list(repo.workflows.values()))


@route("/actions/runs")
@route("/actions/workflows/{workflow_id}/runs")
def runs(
    repo: Repository, workflow_id: str | None = None, branch: str | None = None, **having: object
) -> Counted:
    having |= {"workflow_id": workflow_id and int(workflow_id), "head_branch": branch}
    found = (x for x in repo.runs[::-1] if all(v in (None, x[k]) for k, v in having.items()))
    return Counted("workflow_runs", list(found))


@route("/actions/runs/{run_id}/jobs")
def jobs(repo: Repository, run_id: str, filter: str) -> Counted:
    assert filter == "all"
    return Counted("jobs", [job for job in repo.jobs if job["run_id"] == int(run_id)])


@route("/actions/jobs/{job_id}/logs")
def logs(repo: Repository, job_id: str) -> Text:
    if (content := repo.logs[int(job_id)]) is None:
        raise Error(410, "Gone")
    return Text(content)
