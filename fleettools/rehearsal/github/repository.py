"""A repository's state, in GitHub's own field names, and what can happen to it."""

from __future__ import annotations

import itertools
import os
import time
from collections.abc import Sequence
from typing import Any

Json = dict[str, Any]

ACTIONS = {"id": 15368, "slug": "github-actions"}
AUTHOR = {"login": "author", "type": "User"}
_ids = itertools.count(1000)


def new_sha() -> str:
    return os.urandom(20).hex()


def moment(ago: float = 0) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - ago))


def _progress(conclusion: str | None) -> Json:
    return {"status": "completed" if conclusion else "in_progress", "conclusion": conclusion}


class Repository:
    def __init__(self, name: str) -> None:
        self.name, self.tips = name, {"main": new_sha()}
        self.commits = [self.tips["main"]]
        self._numbers = itertools.count(1)
        self.pulls: dict[int, Pull] = {}
        self.workflows: dict[str, Json] = {}
        self.runs, self.check_runs, self.jobs = list[Json](), list[Json](), list[Json]()
        self.statuses: list[tuple[str, Json]] = []
        self.required: dict[str, int | None] = {}
        """The checks that main's protection asks for, each with its app if it names one."""
        self.rules: list[Json] = []
        self.logs: dict[int, str | None] = {}
        self.annotations: dict[int, list[str]] = {}

    def push(self, branch: str = "main") -> str:
        self.commits.append(sha := new_sha())
        self.tips[branch] = sha
        return sha

    def pull(
        self, files: Sequence[str | Json] = ("app.py",), base: str = "main", **fields: Any
    ) -> Pull:
        self.tips.setdefault(base, new_sha())
        number = next(self._numbers)
        return self.pulls.setdefault(number, Pull(self, number, files, base, fields))

    def run(
        self,
        sha: str,
        file: str = "ci.yml",
        event: str = "pull_request",
        *,
        ends: str | None = "success",
        ago: float = 0,
        **jobs: Any,
    ) -> Json:
        """A workflow's run. Each keyword is a job's name and conclusion; None is running."""
        workflow = self.workflows.setdefault(
            file,
            {
                "id": next(_ids),
                "name": file,
                "path": f".github/workflows/{file}",
                "state": "active",
            },
        )
        worst = next((x for x in (None, "failure", "cancelled") if x in jobs.values()), ends)
        run = _progress(worst) | {
            "id": (number := next(_ids)),
            "workflow_id": workflow["id"],
            "path": workflow["path"],
            "event": event,
            "head_sha": sha,
            "head_branch": "main" if event == "push" else "topic",
            "created_at": moment(ago),
            "run_attempt": 1,
            "check_suite_id": next(_ids),
            "html_url": f"https://github.localhost/{self.name}/actions/runs/{number}",
        }
        for name, conclusion in jobs.items():
            self.job(run, name, conclusion)
        self.runs.append(run)
        return run

    def main(self, conclusion: str | None, file: str = "ci.yml") -> Json:
        """A push to main, and its run."""
        return self.run(self.push(), file, "push", Tests=conclusion)

    def job(
        self,
        run: Json,
        name: str,
        conclusion: str | None,
        steps: Sequence[str | tuple[str, str]] = ("Run make test",),
        log: str | None = "",
    ) -> Json:
        """A step is its name, or its name and its conclusion."""
        check = self.check(run["head_sha"], name, conclusion, ACTIONS, run=run)
        pairs = [(each, conclusion) if isinstance(each, str) else each for each in steps]
        pairs = [("Set up job", "success"), *pairs] if pairs and conclusion != "skipped" else []
        self.jobs.append(
            _progress(conclusion)
            | {
                "id": check["id"],
                "run_id": run["id"],
                "run_attempt": run["run_attempt"],
                "name": name,
                "check_run_url": f"https://api.github.localhost/check-runs/{check['id']}",
                "steps": [{"name": step} | _progress(ended) for step, ended in pairs],
            }
        )
        self.logs[check["id"]] = log
        return check

    def again(self, run: Json, **jobs: str | None) -> list[Json]:
        run["run_attempt"] += 1
        made = [self.job(run, name, conclusion) for name, conclusion in jobs.items()]
        self.end(run, next((x for x in (None, "failure") if x in jobs.values()), "success"))
        return made

    def end(self, run: Json, conclusion: str | None) -> None:
        """Its jobs that are running end in the same way."""
        ids = {job["id"] for job in self.jobs if job["run_id"] == run["id"]}
        for each in self.jobs + self.check_runs:
            if each["id"] in ids and not each["conclusion"]:
                for part in (each, *(x for x in each.get("steps", ()) if not x["conclusion"])):
                    part.update(_progress(conclusion))
        run.update(_progress(conclusion))

    def check(
        self,
        sha: str,
        name: str,
        conclusion: str | None,
        app: Json | None = None,
        *,
        run: Json | None = None,
        title: str | None = None,
        external_id: str | None = None,
    ) -> Json:
        """One that is posted through the API, by default by an app of some other CI."""
        check = _progress(conclusion) | {
            "id": next(_ids),
            "name": name,
            "head_sha": sha,
            "app": app or {"id": 77, "slug": "other-ci"},
            "check_suite": {"id": run["check_suite_id"] if run else 1},
            "output": {"title": title},
            "external_id": external_id,
        }
        self.check_runs.append(check)
        return check

    def status(self, sha: str, context: str, state: str, by: str = "other-ci[bot]") -> None:
        creator = {"login": by, "type": "Bot" if by.endswith("]") else "User"}
        status = {"id": next(_ids), "context": context, "state": state, "creator": creator}
        self.statuses.insert(0, (sha, status | {"description": None}))


class Pull:
    def __init__(
        self,
        repository: Repository,
        number: int,
        files: Sequence[str | Json],
        base: str,
        fields: Json,
    ) -> None:
        self.repository, self.name = repository, f"{repository.name}#{number}"
        self.url = f"https://github.localhost/{repository.name}/pull/{number}"
        self.files = [{"filename": each} if isinstance(each, str) else each for each in files]
        self.reviews, self.comments, self.merges = list[Json](), list[Json](), list[str]()
        self.fields: Json = {
            "number": number,
            "state": "open",
            "title": "A stranger's title",
            "html_url": self.url,
            "user": AUTHOR,
            "labels": [],
            "draft": False,
            "base": {"ref": base, "sha": repository.tips[base]},
            "merged_at": None,
            "merge_commit_sha": new_sha(),
            "mergeable": True,
            "mergeable_state": "clean",
            "changed_files": len(files),
        }
        self.push()
        self.change(**fields)

    @property
    def sha(self) -> str:
        return str(self.fields["head"]["sha"])

    def change(self, **fields: object) -> None:
        self.fields |= {"updated_at": moment()} | fields

    def push(self) -> str:
        self.change(head={"ref": "topic", "sha": self.repository.push("topic")})
        return self.sha

    def review(
        self,
        state: str = "APPROVED",
        by: str = "reviewer",
        body: str = "A stranger's words",
        role: str = "MEMBER",
    ) -> int:
        said = {"id": (number := next(_ids)), "state": state, "body": body, "commit_id": self.sha}
        self.reviews.append(said | {"user": AUTHOR | {"login": by}, "author_association": role})
        self.change()
        return number

    def merge(self) -> str:
        commit = self.repository.push(self.fields["base"]["ref"])
        self.change(state="closed", merged_at=moment(), merge_commit_sha=commit, mergeable=None)
        return commit
