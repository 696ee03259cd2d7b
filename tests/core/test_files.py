import re
import stat
import sys
from pathlib import Path

import pytest

from fleettools.core import files, log
from fleettools.core.verdict import CouldNotLook


def test_new_state_is_private_all_the_way_down(tmp_path):
    files.replace(str(tmp_path / "a/b/c.json"), b"{}")
    modes = [stat.S_IMODE((tmp_path / part).stat().st_mode) for part in ("a", "a/b", "a/b/c.json")]
    assert modes == [0o700, 0o700, 0o600]


def test_missing_and_unreadable_are_different_answers(tmp_path):
    assert files.read(str(tmp_path / "absent")) is None
    with pytest.raises(CouldNotLook, match=str(tmp_path)):
        files.read(str(tmp_path))


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "record").write_text("old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(CouldNotLook, match="No space left"):
        files.replace(str(tmp_path / "record"), b"new")
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("record", "old")]


def test_a_held_lock_times_out(bare_box):
    path = str(bare_box.root / "lock")
    code = f"from fleettools.core import files\nwith files.locked({path!r}, 0.05): pass"
    with files.locked(path):
        assert "another process has held" in bare_box.run(sys.executable, "-c", code).stderr
    bare_box.ok(sys.executable, "-c", code)


def test_a_log_has_one_dated_line_per_entry_and_rotates(monkeypatch):
    monkeypatch.setattr(log, "ROTATE_AT", 100)
    path = Path(log.path_of("tool"))
    log.log("tool", "two\nlines \x1b[31m")
    assert re.fullmatch(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d two lines \ufffd\[31m\n", path.read_text())
    for _ in range(50):
        log.log("tool", "more")
    assert sum(each.stat().st_size for each in path.parent.iterdir()) < 300
