"""Where a board is published: `PATH` in a checkout, or `REPOSITORY#[BRANCH:]FILE`."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from fleettools.core import files, git, paths, scrub, settings, words
from fleettools.core.verdict import CouldNotLook, Refused, WrongUsage
from fleettools.records import task as tasks

ITSELF = "."


class Unknown(CouldNotLook):
    """It looked, and there is no such board."""


class Place(NamedTuple):
    name: str
    written: str
    """As `boards.known` would have it."""
    folder: str
    """A repository here, which lends its objects and its credentials. Its files are not read."""
    remote: str
    branch: str | None
    file: str
    key: str
    """The same from any clone."""


def is_located(entry: str) -> bool:
    """An entry of `boards.known` that is only a name is a fence with no file."""
    return "/" in entry or "#" in entry


def name_of(entry: str) -> str:
    return re.sub(r"(?i)\.toml$", "", re.split("[/#:]", entry)[-1]) if is_located(entry) else entry


def known() -> dict[str, str]:
    found: dict[str, str] = {}
    for entry in sorted(settings.load(settings.Boards).known, key=is_located):
        if is_located(other := found.get(name := name_of(entry), "")) and other != entry:
            raise CouldNotLook(f"boards.known has two boards named {name}")
        found[name] = entry
    return found


def located() -> list[str]:
    return [name for name, entry in known().items() if is_located(entry)]


def is_known(place: Place) -> bool:
    if not is_located(known().get(place.name, "")):
        return False
    return (other := find(place.name)).key == place.key and other.branch == place.branch


def owns_its_name(place: Place) -> bool:
    """False if a known board has that name, and so has the fences that go by it."""
    return place.name not in located() or is_known(place)


def insist_its_name_is_free(place: Place) -> None:
    if not owns_its_name(place):
        raise Refused(f"another board is named {place.name}: {scrub.redact(known()[place.name])}")


def make_known(place: Place) -> None:
    if not is_known(place):
        entries = [each for each in settings.load(settings.Boards).known if each != place.name]
        settings.put("boards.known", [*entries, place.written])


def find(written: str) -> Place:
    entry = written if is_located(written) else known().get(written, "")
    if not is_located(entry):
        if not written.lower().endswith(".toml"):
            others = words.some(located()) or "none"
            raise Unknown(f"no board is named {written}; give its path, or one of: {others}")
        entry = f"./{written}"
    elif entry != written and not re.match(r"[/~]|[^/]*:", entry):
        raise CouldNotLook(f"boards.known has {entry}; a path there must start with / or ~")
    if not tasks.is_slug(name := name_of(entry)):
        raise WrongUsage(f"a board is named after its file, and {name!r} will not do as a name")
    repository, _, rest = entry.rpartition("#")
    if not repository or os.path.exists(os.path.expanduser(entry)):
        folder, file = os.path.split(os.path.realpath(os.path.expanduser(entry)))
        return _in_a_repository(name, f"{folder}/{file}", folder, None, file)
    branch, _, file = rest.rpartition(":")
    if not re.match(r"[^/]*:", repository):
        folder = os.path.realpath(os.path.expanduser(repository))
        return _in_a_repository(name, f"{folder}#{rest}", folder, branch or None, file)
    if repository.startswith("-"):
        raise WrongUsage(f"{repository} is no repository")
    if not os.path.isdir(folder := paths.jobs("boards", "objects", words.digest(repository))):
        with files.locked(f"{folder}.lock"):
            git.run("/", "init", "--quiet", "--bare", f"{folder}.new")
            if not os.path.isdir(folder):
                os.rename(f"{folder}.new", folder)
    return Place(name, entry, folder, repository, branch or None, file, _key(repository, file))


def _in_a_repository(name: str, written: str, folder: str, branch: str | None, file: str) -> Place:
    while not os.path.isdir(folder):  # it may be published in a folder that is not checked out
        folder, inner = os.path.split(folder)
        file = f"{inner}/{file}"
    facts = git.run(folder, "rev-parse", "--is-bare-repository", "--show-prefix", fine=(0, 128))
    if not facts:
        raise Unknown(f"{written} is in no git repository that can be read")
    is_bare, prefix = facts.split("\n")[:2]
    folder, file = folder.removesuffix(f"/{prefix}".rstrip("/")), os.path.normpath(prefix + file)
    listing = git.run(folder, "config", "--get-regexp", r"^remote\..*\.url$", fine=(0, 1))
    remotes = dict(
        re.findall(r"(?m)^remote\.(.*?)\.url (.*)", listing) if is_bare == "false" else ()
    )
    if len(remotes) > 1 and "origin" not in remotes:
        raise CouldNotLook(f"{folder} has several remotes, and no origin; write URL#{file}")
    remote = "origin" if "origin" in remotes else next(iter(remotes), ITSELF)
    return Place(
        name, written, folder, remote, branch, file, _key(remotes.get(remote, folder), file)
    )


def _key(repository: str, file: str) -> str:
    """By the last two names of its address, which ssh and https share."""
    names = re.split("[/:]", repository.lower().rstrip("/").removesuffix(".git"))
    return words.digest(names[-2:], file)
