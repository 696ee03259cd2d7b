"""What the machine gives us to read: memory, control groups, tmux, logs and catalogs."""

import subprocess
import tempfile
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from unittest import mock

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from msgspec.structs import replace

from fleettools.core import cgroup, programs, tmux
from fleettools.core.verdict import CouldNotLook
from fleettools.observe import headroom, memory
from fleettools.records.host import Level, Memory, Sample
from fleettools.systems import catalog, logs
from tests.properties.tools import HOUR, NOW, damaged, new_home, share, soup, zone, zones
from tests.support import mac

GB = 2**30
sizes = st.integers(0, 64)


@given(sizes, sizes, sizes, st.sampled_from([4096, 16384]), st.sampled_from(".,"))
def test_a_macs_memory_is_read_back(free, compressor, swap, page, point):
    read = memory.of_mac(mac.vm_stat(free, compressor, page=page), mac.sysctl(swap, point=point))
    assert read == Memory(64 * GB, free * GB, swap * GB, compressor * GB)


@given(damaged(mac.vm_stat()), damaged(mac.sysctl(2)))
@example(mac.vm_stat(), mac.sysctl(2).replace("2048.00", "2,048.00"))
def test_damaged_output_from_a_mac_is_judged_or_is_could_not_look(vm_stat, sysctl):
    with suppress(CouldNotLook):
        assert headroom.judge(memory.of_mac(vm_stat, sysctl))[0] in Level


def lay_out(root, contents):
    for name, text in contents.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@share(0.5)
@given(
    st.lists(st.none() | st.integers(1, 80), min_size=1, max_size=3), soup(*": \x85\x0c", most=2)
)
@example([None, 8], "\x85")
def test_every_limit_on_the_way_up_is_found(limits, odd):
    name = "g" + odd.translate(dict.fromkeys(map(ord, "/\n\0")))
    contents = {"proc/self/cgroup": f"1:cpu:/\n0::/{'/'.join([name] * (len(limits) - 1))}\n"}
    for depth, limit in enumerate(limits):
        contents[f"sys/fs/cgroup/{f'{name}/' * depth}memory.max"] = f"{limit or 'max'}\n"
    with new_home() as root:
        lay_out(root, contents)
        found = [group.limit for group in cgroup.limited(64, str(root))]
    assert found == [limit for limit in reversed(limits) if limit and limit < 64]


LINUX = {
    "proc/meminfo": "MemTotal: 9000 kB\nMemAvailable: 5000 kB\nSwapTotal: 9 kB\nSwapFree: 4 kB\n",
    "proc/self/cgroup": "0::/\n",
    "sys/fs/cgroup/memory.max": "8000000\n",
    "sys/fs/cgroup/memory.current": "4000000\n",
    "sys/fs/cgroup/memory.stat": "anon 7\nactive_file 9\n",
    "sys/fs/cgroup/memory.pressure": "some avg10=0.00 avg60=1.50\nfull avg10=0.00 avg60=0.25\n",
}


@given(st.one_of(st.tuples(st.just(name), damaged(text)) for name, text in LINUX.items()))
@example(("proc/self/cgroup", "0:/\n"))
@example(("sys/fs/cgroup/memory.pressure", "some avg10=0.00 avg60=1..5\n"))
def test_damaged_files_on_linux_are_judged_or_are_could_not_look(change):
    with new_home() as root, suppress(CouldNotLook):
        lay_out(root, LINUX | dict([change]))
        assert all(group.available() >= 0 for group in cgroup.limited(GB, str(root)))
        assert headroom.judge(memory.of_linux(str(root)))[0] in Level


amounts = sizes.map(lambda size: size * GB)
stalls = st.none() | st.integers(0, 100)
memories = st.builds(
    Memory, st.just(64 * GB), amounts, amounts, st.none() | amounts, stalls, stalls
)


@given(memories, amounts, amounts)
def test_less_memory_is_never_judged_better_and_claude_alone_is_no_danger(before, less, claude):
    level, reasons = headroom.judge(before, claude)
    after = replace(before, free=max(0, before.free - less), swap=before.swap + less)
    assert [*Level].index(headroom.judge(after, claude)[0]) >= [*Level].index(level)
    assert bool(reasons) == (level is not Level.OK)
    assert (level is Level.DANGER) == (headroom.judge(before)[0] is Level.DANGER)


@given(st.integers(4, 40), st.integers(1, 4), st.integers(3, 6))
def test_the_hours_to_danger_follow_a_straight_line(free, an_hour, count):
    samples = [
        Sample(NOW - ago * HOUR, Memory(64 * GB, (free + ago * an_hour) * GB, 0), 1)
        for ago in reversed(range(count))
    ]
    expected = pytest.approx((free - 3) / an_hour, rel=0.03, abs=0.1)
    assert headroom.hours_to_danger(samples) == expected


@pytest.fixture
def server():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # a socket's path must be short
        command = ["tmux", "-u", "-f", "/dev/null", "-S", f"{folder}/s"]
        subprocess.run([*command, "new-session", "-d", "cat", "-"], check=True, timeout=20)
        yield f"{folder}/s"
        subprocess.run([*command, "kill-server"], check=True, timeout=20)


pieces = st.sampled_from([*"#{};$=.:\\-~%@'\" \n\t\x7f\u241eéa", "#{pid}", "#[a]"])
names = st.lists(pieces, max_size=4).map("".join)


@share(0.3)
@given(names, names)
@example("a$b", "a")
@example("a", "a\nb")
@example("#[a]", "##[a]")
@example("a\u241eb\x7f", "a")
def test_a_pane_of_any_name_is_started_and_found_again(server, session, window):
    made = tmux.new_pane(["cat"], "/", {}, session=session, window=window, socket=server)
    try:
        [found] = [pane for pane in tmux.panes(server) if pane.id == made.id]
        assert (found.pid, found.ours) == (made.pid, True)
        if window.isprintable() and not {*"$\\"} & {*window}:  # which some versions escape
            assert found.window == window or not window
    finally:
        tmux.kill(made)


@given(damaged("\u241e".join("/s %1 7 /dev/a 0 0 0 0 5 $1 1 0 1 9 9 0 one two\n".split(" "))))
def test_a_damaged_listing_never_loses_a_pane_silently(listing):
    with mock.patch.object(programs, "run", return_value=listing), suppress(CouldNotLook):
        assert len(tmux.panes(None)) == len([*filter(None, listing.split("\n"))])


@given(soup(*"/,a1 "), st.integers(1, 2**22), soup(*",1²", most=5))
@example("", 1, ",²,")
def test_the_tmux_variable_is_read_whatever_the_sockets_path(path, pid, other):
    variable = f"/{path},{pid},0"
    assert (tmux.socket_in(variable), tmux.server_in(variable)) == (f"/{path}", pid)
    assert (tmux.server_in(other) or 0) >= 0


log_lines = st.lists(st.sampled_from(["OK", "O", "K", "O\x1b[1mK", "x" * 30, "\r", "\x1b[0m"]))


@given(st.lists(st.tuples(log_lines.map("".join), st.booleans()), max_size=6), st.integers(1, 60))
def test_a_growing_log_gives_the_time_of_its_last_match(entries, block):
    with new_home() as home, mock.patch.object(logs, "BLOCK", block):
        expected, path = None, home / "a.log"
        for at, (text, looked_at) in enumerate(entries, NOW):
            with path.open("a", newline="") as file:
                file.write(f"{datetime.fromtimestamp(at, UTC).isoformat()} {text}")
                file.flush()
                expected = (
                    at if "OK" in text.replace("\x1b[1m", "").replace("\x1b[0m", "") else expected
                )
                assert not looked_at or logs.last_match_at(str(path), "OK") == expected
                file.write("\n")
        assert logs.last_match_at(str(path), "OK") == expected


def logged_at(line):
    with new_home() as home:
        (home / "a.log").write_text(f"{line} OK\n")
        return logs.last_match_at(str(home / "a.log"), "OK")


offsets = st.integers(-48, 56).map(lambda quarters: timezone(timedelta(minutes=15 * quarters)))
STAMPS = ["%Y-%m-%dT%H:%M:%S%z", "[%Y-%m-%d %H:%M:%S,%f%z]"]


@share(0.5)
@given(zones, st.integers(NOW, NOW + 10**8), offsets, st.sampled_from(STAMPS))
def test_a_stamp_with_a_zone_is_that_instant(name, at, offset, shape):
    with zone(name):
        assert logged_at(datetime.fromtimestamp(at, offset).strftime(shape)) == at


@given(st.sampled_from(["2030-05-01 09:00:00.5+02:00", "0001-01-01T00:00"]).flatmap(damaged))
def test_a_damaged_stamp_is_a_time_or_is_could_not_look(stamp):
    with suppress(CouldNotLook):
        assert isinstance(logged_at(stamp), float)


CATALOG = """[[system]]
id = "a"
signals = [{ type = "%s", path = "%s", %s }]
"""
SIGNALS = {
    "file-age": 'stale_after = "1h"',
    "log-match-age": 'pattern = "OK", stale_after = "1h"',
    "file-match": 'pattern = "OK"',
    "newest-match": 'stale_after = "1h"',
    "json-value": 'field = "a.b", min = 1',
    "dir-predicate": 'field = "a"',
}
catalogs = st.builds(
    lambda kind, path: CATALOG % (kind, path, SIGNALS[kind]),
    st.sampled_from(list(SIGNALS)),
    st.sampled_from(["none", "none/[", "~none", "$FLEET/none", "none\\u0000", "n" * 300]),
)


@given(catalogs | catalogs.flatmap(damaged).filter(lambda text: '"/' not in text))
@example(CATALOG % ("file-age", "none\\u0000", SIGNALS["file-age"]))
def test_one_bad_entry_in_a_catalog_is_a_row_or_a_problem(text):
    with new_home() as home:
        (home / "systems.toml").write_text(text)
        rows, problems = catalog.evaluate(str(home / "systems.toml"))
    assert len(rows) + len(problems) == 1
