"""Changing a board's text. Only the lines of a field that changes are touched.

The text is cut into one piece for each item, and tomlkit edits a piece. On the whole file it would
be ten times slower, and would take the comment above an item to be part of the one before.
"""

from __future__ import annotations

import re
import tomllib
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from fleettools.core.verdict import CouldNotLook
from fleettools.records.board import model
from fleettools.records.board.model import ITEMS, Board, Fields, plain

BOM = "\ufeff"
_HEADING = re.compile(r"""(?i)[ \t]*\[\[[ \t]*["']?item["']?[ \t]*\]\]""")


class Draft:
    def __init__(self, text: str, source: str) -> None:
        self.board: Board = model.parse(text.removeprefix(BOM), source)
        """As it was read."""
        self.is_changed = False
        self._text, self._source = text, source
        self._newline = "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"
        self._expected = _contents(self.board)

    def set(self, item: str | None, key: str, value: object) -> None:
        """Of an item, or with None, of the board itself."""
        if self._expected[item].get(key) == value:
            return
        import tomlkit

        piece = self._piece_of[item]
        body, after = _parted(piece[0])
        document: Any = tomlkit.parse(body)
        table = next(row for id_, row in _rows(document) if id_ == item) if item else document
        spelt = next((each for each in table if plain(each) == key), key)
        before = table.get(spelt)
        if isinstance(value, list) and isinstance(before, list) and before == value[:-1] != []:
            before.append(value[-1])  # which keeps the comments inside it
        elif isinstance(value, list) and value and key == model.WAITING:
            table[spelt] = lines = tomlkit.array().multiline(True)
            lines.extend(value)
        else:
            table[spelt] = value
        piece[0] = document.as_string().rstrip("\n") + "\n" + (after if body else after or "\n")
        self._expected[item][key], self.is_changed = value, True

    def add(self, fields: Fields) -> None:
        import tomlkit

        self._put_last([tomlkit.dumps({ITEMS: [fields]})])
        self._expected[str(fields["id"]).strip()], self.is_changed = fields, True

    def move_to_the_end(self, item: str) -> None:
        if (piece := self._piece_of[item]) is not self._pieces[0]:
            body, after = _parted(piece[0])
            piece[0] = after.lstrip("\n")
            self._put_last([body])
            self._piece_of[item] = self._pieces[-1]

    def text(self) -> str:
        text = "".join(piece[0] for piece in self._pieces)
        if _contents(model.parse(text, f"{self._source}, as it would be")) != self._expected:
            raise CouldNotLook(f"{self._source} cannot be changed without changing more than that")
        return BOM * self._text.startswith(BOM) + text.replace("\n", self._newline)

    def _put_last(self, piece: list[str]) -> None:
        if last := next((each for each in reversed(self._pieces) if each[0]), None):
            last[0] = last[0].rstrip("\n") + "\n\n"
        self._pieces.append(piece)

    @cached_property
    def _pieces(self) -> list[list[str]]:
        """What comes before any item, and then each item with the comment that is right above it.

        Each is a list of one text, so that it can be changed in place.
        """
        pieces: list[str] = []
        lines: list[str] = []
        for line in re.findall(r".*\n|.+", self._text.removeprefix(BOM).replace("\r\n", "\n")):
            if _HEADING.match(line) and _is_whole("".join(lines)):
                above = len(lines)
                while above and lines[above - 1].lstrip().startswith("#"):
                    above -= 1
                pieces.append("".join(lines[:above]))
                lines = lines[above:]
            lines.append(line)
        return [[piece] for piece in [*pieces, "".join(lines)]]

    @cached_property
    def _piece_of(self) -> dict[str | None, list[str]]:
        found = {id_: x for x in self._pieces for id_, _ in _rows(tomllib.loads(x[0]))}
        return dict([(None, self._pieces[0]), *found.items()])


def _parted(piece: str) -> tuple[str, str]:
    """Its own lines, and from a blank line on, the comments that are nobody's."""
    lines = re.findall(r".*\n|.+", piece)
    end = at = len(lines)
    while at and re.fullmatch(r"""\s*(#(?!.*("{3}|'{3})).*\n?)?""", lines[at - 1]):
        at -= 1
        end = end if lines[at].strip() else at
    own = "".join(lines[:end])
    return own and own.removesuffix("\n") + "\n", "".join(lines[end:])


def _is_whole(text: str) -> bool:
    """False where it ends inside a long text, in which a heading is only words."""
    try:
        return ('"""' not in text and "'''" not in text) or tomllib.loads(text) is not None
    except tomllib.TOMLDecodeError:
        return False


def _rows(document: Fields) -> Iterator[tuple[str, Any]]:
    for row in (row for key, rows in document.items() if plain(key) == ITEMS for row in rows):
        yield next(str(x).strip() for key, x in row.items() if plain(key) == "id"), row


def _contents(board: Board) -> dict[str | None, Fields]:
    items = {item.id: dict(item.fields) for item in board.items.values()}
    return dict([(None, dict(board.fields)), *items.items()])
