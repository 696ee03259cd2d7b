"""JSON that was given inline to a flag. It can hold secrets, so it is kept outside `jobs/`."""

from fleettools.core import files, paths
from fleettools.records.session import KEEP_ENDED


def folder() -> str:
    return paths.home("fleet-flags")


def keep(content: str) -> str:
    """The path of a private file with this content, which the same flag accepts."""
    import hashlib

    encoded = content.encode()
    path = f"{folder()}/{hashlib.sha256(encoded).hexdigest()[:16]}.json"
    files.prune(folder(), 2 * KEEP_ENDED)
    files.replace(path, encoded)
    return path
