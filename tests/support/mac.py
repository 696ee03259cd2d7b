"""Stand-ins for the programs that only macOS has, on a sandbox's PATH."""

GB = 2**30
PANIC = {"free": 14.9 / 1024, "compressor": 35.6, "inactive": 12.2}


def vm_stat(free=20, compressor=0, inactive=10, page=16384):
    def pages(gigabytes):
        return f"{int(gigabytes * GB / page):>30}."

    return (
        f"Mach Virtual Memory Statistics: (page size of {page} bytes)\n"
        f"Pages free:{pages(free)}\n"
        f"Pages inactive:{pages(inactive)}\n"
        f"Pages stored in compressor:{pages(compressor * 4)}\n"
        f"Pages occupied by compressor:{pages(compressor)}\n"
        f"Pages tag-storage free:{pages(0)}\n"
    )


def sysctl(swap=0, total=64, point="."):
    used = f"{swap * 1024:.2f}M".replace(".", point)
    usage = f"total = {used}  used = {used}  free = 0{point}00M  (encrypted)"
    return f"hw.memsize: {total * GB}\nvm.swapusage: {usage}\n"


def program(folder, name, script):
    staged = folder / f".{name}"
    staged.write_text(f"#!/bin/sh\n{script}\n")
    staged.chmod(0o755)
    staged.replace(folder / name)


def set_memory(box, swap=0, **gigabytes):
    """From now on the sandbox is a Mac with 64 GB, in this state."""
    box.env["FLEET_PLATFORM"] = "darwin"
    program(box.bin, "vm_stat", f"printf %s '{vm_stat(**gigabytes)}'")
    program(box.bin, "sysctl", f"printf %s '{sysctl(swap)}'")
