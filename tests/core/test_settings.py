import pytest

from fleettools.core import settings, words

KEY = "session_cap.max_sessions"


@pytest.mark.parametrize(("gigabytes", "cap"), [(64, 35), (16, 9), (128, 70), (0.5, 1)])
def test_the_default_cap_is_scaled_to_memory(monkeypatch, gigabytes, cap):
    monkeypatch.setattr(settings, "usable_memory", lambda: gigabytes * 2**30)
    assert settings.get(KEY) == cap


def test_a_change_keeps_comments_and_other_tables(bare_box):
    path = bare_box.config / "fleet.toml"
    text = '# mine\n[Session_Cap]\nMax_Sessions = 3  # laptop\n\n[pulse]\nstalled_after = "1h"\n'
    path.write_text(text)
    bare_box.ok("fleet", "config", KEY, "4", "-n")
    assert path.read_text() == text
    bare_box.cap(7)
    assert path.read_text() == text.replace("= 3", "= 7")
    assert bare_box.json("fleet", "config")["settings"].items() >= {(KEY, 7)}
    assert bare_box.ok("fleet", "config", "pulse.stalled_after") == "1h"


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf[session_cap]\r\n\r\nmax_sessions = 3\r\n",
        b'[SESSION-CAP]\nMAX_SESSIONS = "3"',
        b"session_cap.max_sessions = 3\n[pulse]\nstalled_after = 'broken elsewhere'",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(bare_box, content):
    (bare_box.config / "fleet.toml").write_bytes(content)
    assert bare_box.ok("session-cap", "check") == "OK 0 of 3 sessions"
    bare_box.cap(4)
    assert bare_box.ok("fleet", "config", KEY) == "4"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"[session_cap\n", "not valid TOML"),
        (b"[session_cap]\nmax_session = 3", "max_session"),
        (b"[session_cap]\nmax_sessions = 'many'", "max_sessions"),
        (b"max_sessions = 3", "belongs under the heading [session_cap]"),
        ("[session_cap]".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_mistake_in_the_file_is_named(bare_box, content, cause):
    (bare_box.config / "fleet.toml").write_bytes(content)
    said = bare_box.fails(2, "session-cap", "check")
    assert "fleet.toml" in said
    assert cause in said


def test_a_file_that_cannot_be_parsed_is_not_overwritten(bare_box):
    (bare_box.config / "fleet.toml").write_text("[oops")
    bare_box.fails(2, "fleet", "config", KEY, "3")
    assert (bare_box.config / "fleet.toml").read_text() == "[oops"


@pytest.mark.parametrize(
    "change", [(KEY, "many"), (KEY, "2.5"), ("pulse.stalled_after", "30"), ("no.such", "1")]
)
def test_a_bad_value_or_key_is_wrong_usage(bare_box, change):
    bare_box.fails(64, "fleet", "config", *change)
    assert bare_box.ok("fleet", "config", KEY) == "50"


@pytest.mark.parametrize(
    ("text", "seconds"), [("90s", 90), ("20M", 1200), ("48h", 172800), ("1h 30m", 5400)]
)
def test_durations(text, seconds):
    assert words.parse_duration(text) == seconds


def test_fleet_home_beats_the_config_dir_which_beats_home(bare_box, tmp_path):
    env = {"CLAUDE_CONFIG_DIR": str(tmp_path / "a")}
    bare_box.ok("fleet", "config", KEY, "1", env=env)
    bare_box.ok("fleet", "config", KEY, "2", env=env | {"FLEET_HOME": str(tmp_path / "b")})
    assert "= 1" in (tmp_path / "a/fleet.toml").read_text()
    assert "= 2" in (tmp_path / "b/fleet.toml").read_text()
