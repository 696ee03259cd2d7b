"""What a board's text says."""

from __future__ import annotations

import tomllib
from collections.abc import Iterator
from typing import Any

import msgspec

from fleettools.core import github_names
from fleettools.core.github_names import PullName
from fleettools.core.verdict import CouldNotLook, WrongUsage
from fleettools.records import task as tasks

MOST_BYTES = 2**23
MOST_ITEMS = 20_000
ITEMS, STATUS, RETIRED, WAITING = "item", "status", "retired", "waiting_on_you"
DERIVED = (STATUS, RETIRED, WAITING)
_NEAR_MISSES = {
    "depends_on": ("after", "deps", "depends", "dependencies", "needs"),
    "paths": ("path", "files"),
    "prs": ("pr", "pulls", "pull_request", "pull_requests", "closes", "closed_by"),
    "cancelled": ("canceled",),
}

Fields = dict[str, Any]


class Unreadable(CouldNotLook):
    """It is there, and is no board."""


class Item(msgspec.Struct, kw_only=True):
    id: str
    title: str
    paths: list[str]
    depends_on: list[str]
    prs: list[PullName]
    is_cancelled: bool
    fields: Fields
    """All that is written of it, under plain keys."""


class Board(msgspec.Struct, kw_only=True):
    repo: str
    """The one that a bare number is in."""
    items: dict[str, Item]
    fields: Fields

    def find(self, written: str) -> Item | None:
        return next((x for x in self.items.values() if x.id.lower() == written.lower()), None)

    def remarks(self) -> Iterator[str]:
        """Any field is allowed, so a mistyped one would otherwise pass in silence."""
        used = {key for item in self.items.values() for key in item.fields}
        for meant, others in _NEAR_MISSES.items():
            yield from (f"No tool reads {key}; the field is {meant}." for key in used & {*others})


def plain(key: str) -> str:
    return key.lower().replace("-", "_")


def parse(text: str, source: str, *, whole: bool = True) -> Board:
    """One that is not `whole` may depend on items that it does not have."""
    try:
        return _board(tomllib.loads(text), whole)
    except (ValueError, WrongUsage, RecursionError) as error:
        raise Unreadable(f"cannot understand {source}: {error}") from error


def _board(document: Fields, whole: bool) -> Board:
    written = [rows for key, rows in document.items() if plain(key) == ITEMS]
    fields = _with_plain_keys({k: v for k, v in document.items() if plain(k) != ITEMS})
    if not all(type(rows) is list and all(type(x) is dict for x in rows) for rows in written):
        raise ValueError("each item begins with the line [[item]]")
    for key, value in fields.items():
        is_near = len(key) <= len(ITEMS) + 1 and key[:1] == "i" and len({*key} & {*ITEMS}) >= 3
        if is_near and type(value) is list and any(type(x) is dict and "id" in x for x in value):
            raise ValueError(f"it has [[{key}]]; write [[item]]")
    if sum(map(len, written)) > MOST_ITEMS:
        raise ValueError(f"it has over {MOST_ITEMS:,} items")
    repo = github_names.repo(str(fields["repo"])) if fields.get("repo") else ""
    items: dict[str, Item] = {}
    for number, row in enumerate((row for rows in written for row in rows), 1):
        try:
            item = _item(row := _with_plain_keys(row), repo)
            if items.setdefault(item.id.lower(), item) is not item:
                raise ValueError("it is there twice")
        except (ValueError, WrongUsage) as error:
            raise ValueError(f"item {row.get('id', f'number {number}')}: {error}") from error
    for item in items.values() if whole else ():
        if strangers := [each for each in item.depends_on if each.lower() not in items]:
            raise ValueError(f"item {item.id} depends on {strangers[0]}, which is no item")
        item.depends_on = [items[each.lower()].id for each in item.depends_on]
    return Board(repo=repo, items={item.id: item for item in items.values()}, fields=fields)


def _item(row: Fields, repo: str) -> Item:
    if type(row.get("id")) not in (str, int) or not tasks.is_slug(id_ := str(row["id"]).strip()):
        raise ValueError("it needs an id of up to 64 letters, digits, dots, dashes and underscores")
    prs = [github_names.pull(each, repo) for each in listed(row, "prs")]
    if bare := [each for each in prs if not each.repo]:
        raise ValueError(f'#{bare[0].number} is in no repository; put repo = "OWNER/REPO" on top')
    return Item(
        id=id_,
        title=str(row.get("title", "")),
        paths=listed(row, "paths"),
        depends_on=listed(row, "depends_on"),
        prs=prs,
        is_cancelled=str(row.get("cancelled") or "no").strip().lower() not in ("no", "false", ""),
        fields=row,
    )


def listed(row: Fields, key: str) -> list[str]:
    """One value will do for a list of one, and a number for its text."""
    values = value if type(value := row.get(key, [])) is list else [value]
    if any(type(each) not in (str, int) for each in values):
        raise ValueError(f"{key} should be text in quotes, or a list of that")
    return [text for each in values if (text := str(each).strip())]


def _with_plain_keys(table: Fields) -> Fields:
    if len(found := {plain(key): value for key, value in table.items()}) < len(table):
        raise ValueError("a field is there twice, spelt in two ways")
    return found
