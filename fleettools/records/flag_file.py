"""JSON that was given inline to a flag. It can hold secrets, so it is kept outside `jobs/`."""

import os

from fleettools.core import files, paths
from fleettools.records.session import KEEP_ENDED


def keep(content: str) -> str:
    """The path of a private file with this content, which the same flag accepts."""
    import hashlib

    encoded = content.encode()
    path = paths.home("fleet-flags", f"{hashlib.sha256(encoded).hexdigest()[:16]}.json")
    files.prune(os.path.dirname(path), 2 * KEEP_ENDED)
    files.replace(path, encoded)
    return path
