import json

import pytest

from tests.support.box import until


class Queues:
    def __init__(self, box):
        self.box = box

    def add(self, *arguments):
        return self.box.json("fleet", "queue", "add", *arguments)

    def verdict(self, name, key, after=0):
        path = self.box.config / f"jobs/queues/{name}/verdicts/{key}.json"
        until(lambda: path.exists() and json.loads(path.read_text())["began"] > after, timeout=90)
        until(lambda: (self.record(name)["run"] or {"job": {}})["job"].get("key") != key)
        return json.loads(path.read_text())

    def record(self, name):
        return json.loads((self.box.config / f"jobs/queues/{name}/queue.json").read_text())

    def state(self, name):
        said = self.box.run("fleet", "queue", "status", name, "--json").stdout
        return json.loads(said)["queues"][0]["state"]

    def a_day_passes(self, name):
        """And the queue is ticked."""
        with self.box.editing(f"queues/{name}/queue.json") as queue:
            for job in queue["jobs"]:
                job["added_at"] -= 90_000
        for path in self.box.config.glob(f"jobs/queues/{name}/verdicts/*.json"):
            with self.box.editing(path) as verdict:
                verdict["began"] -= 90_000
        self.box.ok("fleet", "queue", "tick")


@pytest.fixture
def queues(bare_box):
    return Queues(bare_box)
