"""Which code this is. A pull changes the code of a clone, and not its version number."""

import os
import zlib
from contextlib import suppress


def of_code() -> str:
    """It changes whenever a source file of the package does."""
    package, mark = os.path.dirname(os.path.dirname(__file__)), 0
    for parent, folders, names in os.walk(package):
        folders[:] = sorted(set(folders) - {"__pycache__"})
        for name in sorted(name for name in names if name.endswith(".py")):
            with suppress(FileNotFoundError):
                status = os.stat(os.path.join(parent, name))
                mark = zlib.crc32(f"{name} {status.st_size} {status.st_mtime_ns}".encode(), mark)
    return f"{mark:08x}"
