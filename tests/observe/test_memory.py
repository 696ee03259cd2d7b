import pytest

from fleettools.core.verdict import CouldNotLook
from fleettools.observe import headroom, memory
from fleettools.records.host import Memory, Sample
from tests.support import mac
from tests.support.mac import GB


@pytest.mark.parametrize(
    ("pages", "swap", "total", "level"),
    [
        (mac.PANIC, 0, 64, "DANGER"),
        ({"free": 0.01}, 0, 64, "OK"),
        ({"compressor": 16}, 2, 64, "OK"),
        ({}, 2.1, 64, "PRESSURE"),
        ({"compressor": 16.1, "page": 4096}, 0, 64, "PRESSURE"),
        ({"compressor": 40}, 15, 64, "PRESSURE"),
        ({"compressor": 32}, 16, 64, "DANGER"),
        ({"free": 1}, 16, 64, "DANGER"),
        ({"free": 0.5, "compressor": 8}, 0, 16, "PRESSURE"),
        ({"free": 0.2, "compressor": 8}, 0, 16, "DANGER"),
    ],
)
@pytest.mark.parametrize("point", ".,")
def test_a_mac(pages, swap, total, level, point):
    reading = memory.of_mac(mac.vm_stat(**pages), mac.sysctl(swap, total, point))
    assert headroom.judge(reading)[0] == level


def test_claude_alone_means_pressure_and_never_danger():
    calm = memory.of_mac(mac.vm_stat(), mac.sysctl())
    assert [headroom.judge(calm, n * GB)[0] for n in (40, 41, 115)] == ["OK", *["PRESSURE"] * 2]


def test_output_that_is_not_understood_is_not_zero():
    with pytest.raises(CouldNotLook, match="vm_stat"):
        memory.of_mac(mac.vm_stat().replace("occupied", "taken"), mac.sysctl())


def linux(root, available=32, **files):
    kilobytes = {"MemTotal": 64, "MemAvailable": available, "SwapTotal": 0, "SwapFree": 0}
    meminfo = "".join(f"{name}:   {int(n * 2**20)} kB\n" for name, n in kilobytes.items())
    for name, content in ({"proc/meminfo": meminfo} | files).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{content}\n")
    return memory.of_linux(str(root))


def stalls(some, full):
    row = "{} avg10=0.00 avg60={:.2f} avg300=0.00 total=1\n".format
    return {"proc/pressure/memory": row("some", some) + row("full", full)}


@pytest.mark.parametrize(
    ("available", "files", "level"),
    [
        (9, {}, "OK"),
        (8, {}, "PRESSURE"),
        (3, {}, "DANGER"),
        (30, stalls(15, 12), "PRESSURE"),
        (7, stalls(15, 12), "DANGER"),
        (30, stalls(60, 45), "DANGER"),
        (2, {"proc/spl/kstat/zfs/arcstats": f"c_min 4 {GB}\nsize 4 {30 * GB}"}, "OK"),
    ],
)
def test_linux_with_no_swap_and_no_compressor(tmp_path, available, files, level):
    assert headroom.judge(linux(tmp_path, available, **files))[0] == level


@pytest.mark.parametrize(("cached", "level"), [(0, "DANGER"), (2 * GB, "OK")])
@pytest.mark.parametrize("version", [1, 2])
def test_a_full_control_group_counts_unless_it_is_full_of_cache(tmp_path, version, cached, level):
    if version == 1:  # as in a container, where the group's own path does not exist
        group = {
            "proc/self/cgroup": "5:cpu:/x\n4:memory:/docker/abc",
            "sys/fs/cgroup/memory/memory.limit_in_bytes": 4 * GB,
            "sys/fs/cgroup/memory/memory.usage_in_bytes": 4 * GB - 1000,
            "sys/fs/cgroup/memory/memory.stat": f"total_inactive_file {cached}",
        }
    else:
        group = {
            "proc/self/cgroup": "0::/user.slice/job.scope",
            "sys/fs/cgroup/user.slice/job.scope/memory.max": "max",
            "sys/fs/cgroup/user.slice/memory.max": 4 * GB,
            "sys/fs/cgroup/user.slice/memory.current": 4 * GB - 1000,
            "sys/fs/cgroup/user.slice/memory.stat": f"anon 1\ninactive_file {cached}",
        }
    reading = linux(tmp_path, **group)
    assert (reading.total, headroom.judge(reading)[0]) == (4 * GB, level)


def climb(per_hour, minutes=120):
    return [
        Sample(60 * m, Memory(64 * GB, GB // 2, 0, int((20 + per_hour * m / 60) * GB)), 1)
        for m in range(0, minutes + 1, 2)
    ]


def test_the_hours_left_follow_the_trend():
    assert headroom.hours_to_danger(climb(1)) == pytest.approx(10, rel=0.03)
    assert headroom.hours_to_danger(climb(7)) == 0
    for no_end in (climb(0), climb(-1), climb(1, minutes=4)):
        assert headroom.hours_to_danger(no_end) is None
