"""Reading the machine's memory: from macOS's programs, or from Linux's files."""

from __future__ import annotations

import re
from contextlib import suppress

from fleettools.core import cgroup, files, programs
from fleettools.core.verdict import CouldNotLook
from fleettools.records.host import Memory

TIMEOUT = 5.0


def read() -> Memory:
    if not programs.on_a_mac():
        return of_linux()
    sysctl = _system("sysctl", "/usr/sbin", "hw.memsize", "vm.swapusage")
    return of_mac(_system("vm_stat", "/usr/bin"), sysctl)


def _system(program: str, its_folder: str, *arguments: str) -> str:
    import shutil

    # cron's PATH, for one, has no /usr/sbin.
    found = shutil.which(program) or f"{its_folder}/{program}"
    return programs.run(found, *arguments, timeout=TIMEOUT)


def of_mac(vm_stat: str, sysctl: str) -> Memory:
    page = int(_figure(r"page size of (\d{1,20})\b", vm_stat, "vm_stat"))
    swap = _figure(r"used = (\d{1,20}(?:[.,]\d+)?)M", sysctl, "sysctl").replace(",", ".")
    return Memory(
        total=int(_figure(r"hw\.memsize: (\d{1,20})\b", sysctl, "sysctl")),
        free=page * int(_figure(r"Pages free: +(\d{1,20})\b", vm_stat, "vm_stat")),
        swap=int(float(swap) * 2**20),
        compressor=page
        * int(_figure(r"occupied by compressor: +(\d{1,20})\b", vm_stat, "vm_stat")),
    )


def of_linux(root: str = "") -> Memory:
    """The machine's, as far as the control groups that we are in let us have it."""
    meminfo = files.read_text(f"{root}/proc/meminfo") or ""
    total, free, swap, swap_free = (
        1024 * int(_figure(rf"{name}: +(\d{{1,20}})\b", meminfo, "/proc/meminfo"))
        for name in ("MemTotal", "MemAvailable", "SwapTotal", "SwapFree")
    )
    views = [(total, free + _zfs_cache(root), f"{root}/proc/pressure/memory")]
    for group in cgroup.limited(total, root):
        stalls = f"{group.folder}/memory.pressure" if group.version == 2 else views[0][2]
        views.append((group.limit, group.available(), stalls))
    total, _, stalls = min(views)
    free = min(available for _, available, _ in views)
    stalled: dict[str, str] = {}
    with suppress(CouldNotLook):  # a kernel that has these turned off refuses the read
        text = files.read_text(stalls) or ""
        stalled = dict(re.findall(r"(?m)^(some|full) .*avg60=(\d+\.\d+)", text))
    some, full = (float(stalled[kind]) if kind in stalled else None for kind in ("some", "full"))
    return Memory(total, free, swap - swap_free, stall_some=some, stall_full=full)


def _zfs_cache(root: str) -> int:
    """ZFS gives its cache back on demand, but Linux does not count it as available."""
    text = files.read_text(f"{root}/proc/spl/kstat/zfs/arcstats") or ""
    found = dict(re.findall(r"(?m)^(size|c_min) +\d+ +(\d+)", text))
    return max(0, int(found.get("size", 0)) - int(found.get("c_min", 0)))


def _figure(pattern: str, text: str, source: str) -> str:
    if not (found := re.search(pattern, text)):
        raise CouldNotLook(f"cannot understand {source}: nothing in it matches {pattern!r}")
    return found[1]
