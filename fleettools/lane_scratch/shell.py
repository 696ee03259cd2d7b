"""The files that a shell line plainly writes: redirections and `tee`. It runs nothing."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator

_HERE_DOCUMENT = r"""(?ms)(?<!<)<<-?[ \t]*['"\\]?(\w+)['"]?([^\n]*)\n.*?^\t*\1$"""
_TOKEN = r"""(?x)
    \#[^\n]*
  | (?P<redirect> &?>>?[|&]? | <+ )
  | (?P<end> [;&|()\n] )
  | (?P<word> (?: '[^']*' | "(?:\\.|[^"\\])*" | \$\([^()]*\) | \\[\s\S] | [^\s;&|()<>'"\\] )+ )
"""


def written(line: str, cwd: str) -> Iterator[tuple[str, bool]]:
    """Each path, and whether it is only appended to. One that takes running to know is left out."""
    variables = {"HOME": os.path.expanduser("~")}
    here: str | None = cwd
    words: list[str | None] = []
    redirect = None
    for token in re.finditer(_TOKEN, re.sub(_HERE_DOCUMENT, r"\2", line) + "\n"):
        targets: list[tuple[str | None, bool]] = []
        if token["redirect"]:
            redirect = token["redirect"]
        elif token["word"] and redirect:
            if not redirect.endswith(("&", "<")):
                targets.append((_value(token["word"], variables), ">>" in redirect))
            redirect = None
        elif given := re.fullmatch(r"(\w+)=(.*)", token["word"] or "", re.DOTALL):
            variables[given[1]] = _value(given[2], variables) or "$"
        elif token["word"] and (words or token["word"] not in ("do", "then", "else", "{", "!")):
            words.append(_value(token["word"], variables))
        elif token["end"]:
            operands = [word for word in words[1:] if word is None or not word.startswith("-")]
            if words[:1] == ["tee"]:
                targets += [(each, bool({"-a", "--append"} & {*words})) for each in operands]
            elif words[:1] == ["cd"]:
                here = _joined(here, operands[0]) if operands else None
            words = []
        for target, appends in targets:
            if path := _joined(here, target):
                yield path, appends


def _value(word: str, variables: dict[str, str]) -> str | None:
    if "'" not in word:
        word = re.sub(r"\$(\w+)|\$\{(\w+)\}", lambda m: variables.get(m[1] or m[2], "$"), word)
    if "$" in word or "`" in word:
        return None
    plain = " ".join(shlex.split(word))
    return os.path.expanduser(plain) if word.startswith("~") else plain


def _joined(folder: str | None, path: str | None) -> str | None:
    return os.path.join(folder or "", path) if path and (folder or os.path.isabs(path)) else None
