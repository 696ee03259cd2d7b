"""A record as plain JSON, for hooks that cannot afford to load `store`."""

from __future__ import annotations

import json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

FORMAT = 1


def load(path: str, *fields: str) -> dict[str, Any] | None:
    """It must have these fields. None if there is no such file."""
    try:
        with open(path, "rb") as file:
            found = json.loads(file.read())
        if not isinstance(found, dict) or any(field not in found for field in fields):
            raise ValueError("it is not the record that belongs there")
        if found.get("format", FORMAT) > FORMAT:
            problem = too_new(path, found["format"])
        else:
            return found
    except FileNotFoundError:
        return None
    except (OSError, ValueError, TypeError) as error:
        problem = f"cannot understand {path}: {error}; repair or remove it"
    from fleettools.core.verdict import CouldNotLook

    raise CouldNotLook(problem)


def too_new(path: str, its_format: int) -> str:
    return f"{path} has format {its_format}, from a newer fleettools; upgrade"
