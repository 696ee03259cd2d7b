import subprocess
import tomllib

import pytest


def items(*rows, top='repo = "acme/app"\n'):
    """Each row is an id, and then any more lines of TOML."""
    parts = (row.split("; ") for row in rows)
    return top + "".join(
        "\n".join(["\n[[item]]", f'id = "{id_}"', *rest, ""]) for id_, *rest in parts
    )


class Plans:
    """A remote, and the sandbox's project as a checkout of it. It has the known board `launch`."""

    def __init__(self, box):
        self.box, self.remote = box, box.home / "plans.git"
        box.ok("git", "init", "--bare", self.remote)
        box.commit(box.project)
        box.git(box.project, "remote", "add", "origin", self.remote)
        box.git(box.project, "push", "origin", "main")
        box.set("boards.known", "~/project/launch.toml")

    def publish(self, content, name="launch"):
        box = self.box
        box.git(box.project, "pull", "origin", "main")
        (box.project / f"{name}.toml").write_bytes(
            content if type(content) is bytes else content.encode()
        )
        box.git(box.project, "add", f"{name}.toml")
        box.commit(box.project)
        box.git(box.project, "push", "origin", "main")

    def content(self, name="launch"):
        return subprocess.check_output(["git", "-C", self.remote, "show", f"main:{name}.toml"])

    def board(self, name="launch"):
        return tomllib.loads(self.content(name).decode("utf-8-sig"))

    def field(self, key):
        return {item["id"]: item.get(key) for item in self.board()["item"]}

    @property
    def tip(self):
        return self.box.git(self.remote, "rev-parse", "main")


@pytest.fixture
def plans(bare_box):
    return Plans(bare_box)
