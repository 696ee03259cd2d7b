"""Past a stated limit, the refusal names it."""

import pytest

from fleettools.core.verdict import Refused
from fleettools.records import post


@pytest.mark.parametrize(("name", "command"), [("fleet", "config"), ("systems", "systems")])
def test_a_file_that_a_person_writes_is_not_read_past_a_megabyte(bare_box, name, command):
    (path := bare_box.config / f"{name}.toml").unlink(missing_ok=True)
    path.write_text("#" * 2**20)
    assert "limit" not in bare_box.run("fleet", command).stderr
    for make in (lambda: path.write_text("#" * (2**20 + 1)), lambda: path.symlink_to("/dev/zero")):
        path.unlink(), make()
        assert f"{path} is over its limit of 1,048,576 bytes" in bare_box.fails(2, "fleet", command)


def test_a_catalog_has_2000_systems_at_most(bare_box):
    def catalog(count):
        system = '[[system]]\nid = "s{}"\nsignals = [{{ type = "self" }}]\n'
        (path := bare_box.home / "c.toml").write_text("".join(map(system.format, range(count))))
        return "fleet", "systems", "--catalog", path

    assert bare_box.ok(*catalog(2000)).startswith("OK 2000 ok")
    assert "2,001 systems; the limit is 2,000" in bare_box.fails(2, *catalog(2001))


def test_a_full_queue_takes_no_more_and_another_sessions_does(monkeypatch):
    def send(thread):
        post.add(post.Letter(thread=thread, sid="s", text="hello", sender="a test"))

    monkeypatch.setattr(post.Letter, "MOST", 2)
    send("a"), send("a"), send("b")
    with pytest.raises(Refused, match="its limit of 2"):
        send("a")
    assert {thread: len(paths) for thread, paths in post.index(post.Letter).items()} == {
        "a": 2,
        "b": 1,
    }
