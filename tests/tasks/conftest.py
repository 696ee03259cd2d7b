import pytest

from tests.support.dummies import Dummy, asked, said, turn_end


class Worker(Dummy):
    """A stand-in session that owns a task. Nothing can be delivered to it."""

    def __init__(self, box, slug):
        super().__init__(box, asked("begin"), said("on it"), turn_end())
        self.box = box
        box.ok("operator-here", slug, env=self.env)

    def says(self, text):
        self.append(asked("[wake 1]\ngo on", by="peer"), said(text), turn_end())

    def ok(self, line):
        return self.box.ok("fleet", "task", *line.split(), env=self.env)

    def fails(self, code, line):
        return self.box.fails(code, "fleet", "task", *line.split(), env=self.env)


@pytest.fixture
def task(bare_box):
    """Runs `fleet task …` as a person, and gives its JSON."""
    return lambda line, code=0: bare_box.json("fleet", "task", *line.split(), code=code)
