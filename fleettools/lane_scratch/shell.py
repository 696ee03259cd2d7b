"""The files that a shell line plainly writes: redirections and `tee`. It runs nothing.

Commands are taken to succeed. A value that it would take running the line to know is None.
"""

from __future__ import annotations

import os
import re
from collections import ChainMap
from contextlib import suppress

Scope = ChainMap[str, str | None]
"""The variables, with the folder as PWD."""
Changes = dict[str, str | None]

DEEPEST = 20
LONGEST = 4096
"""No path is longer, and a line that keeps doubling a variable would fill the memory."""

_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_ENDS_WORD = r"(?=[ \t\n;&|()<>]|\Z)"
_BLANK = re.compile(r"(?:[ \t]|\\\n|#[^\n]*)*")
_OPERATOR = re.compile(r"&&|\|[|&]?|;;|&(?!>)|[;\n)]|\Z")
_JOINERS = ("&&", "||", "|", "|&")
_REDIRECT = re.compile(r"(?:&(?=>)|[0-9]*)(>>|>[|&]|<<[<-]?|<[>&]|[<>](?!\())")
_KEYWORD = re.compile(
    r"(?:(?:function )?[\w-]+ ?\(\)\s*\{|[{}!]|if|then|elif|else|fi|for|while|until|do|done|case"
    rf"|esac|time){_ENDS_WORD}|\((?!\()"
)
_CLOSERS = {"{": "}", "if": "fi", "case": "esac", "for": "done", "while": "done", "until": "done"}
_TEST = re.compile(rf"(?s)\[\[\s.*?(?:\s\]\]{_ENDS_WORD}|\Z)")
_ASSIGNMENT = re.compile(rf"({_NAME})(\+?)=")
_DECLARES = ("export", "local", "declare", "readonly")
_HOME = re.compile(rf"~(?:(?=/)|{_ENDS_WORD})")
_LINE = re.compile(r"([^\n]*)\n?")
# What matches with no named group is an expansion whose value cannot be known.
_EXPANSIONS = rf"""
    (?P<sum> \$ (?=\(\() ) | (?P<commands> \$\( ) | \\\n (?P<nothing>)
  | \$ (\{{)? (?P<variable> {_NAME} ) (?(4) \}} ) | \$\{{ [^}}]* \}}? | ` (?:\\.|[^`\\])* `?
"""
_IN_QUOTES = re.compile(
    rf"""(?xs) {_EXPANSIONS} | \$ | \\ (?P<escaped> [$`"\\] ) | (?P<text> \\ | [^"$`\\]+ )"""
)
_IN_WORD = re.compile(
    rf"""(?xs) {_EXPANSIONS} | \$' (?:\\.|[^'\\])* '? | \$ | \\ (?P<escaped> . )
    | (?P<pipe> [<>]\( ) | ' (?P<text> [^']* ) ' | (?P<quote> " )
    | (?P<bare> [^ \t\n;&|()<>'"$`\\]+ )"""
)
_QUOTE = re.compile('"')
_SPLIT_OR_MATCHED = re.compile(r"^~|[ \t\n*?\[{]")
_PARENTHESIS = re.compile(r"[^()]*([()])")
_QUOTING = str.maketrans("", "", "'\"\\")


def written(line: str, cwd: str) -> list[tuple[str, bool]]:
    """Each path, and whether it is only appended to. One that takes running to know is left out."""
    reader = _Reader(line)
    with suppress(_Lost):
        reader.block(Scope({"HOME": os.path.expanduser("~"), "PWD": cwd}), "")
    return reader.found


class _Lost(Exception):
    """The rest of the line is not shell, or is nested too deeply to follow."""


class _Reader:
    def __init__(self, line: str) -> None:
        self.found: list[tuple[str, bool]] = []
        self._line, self._at, self._depth = line, 0, 0
        self._documents: list[tuple[str, bool]] = []
        """Here-documents that begin on the next line: each one's end, and if tabs may lead it."""

    def block(self, outer: Scope, closer: str, unknown: str = "") -> Changes:
        """Read commands up to `closer`, and return what they change."""
        self._depth += 1
        if self._depth > DEEPEST:
            raise _Lost
        earlier: Changes = {unknown: None}  # by other branches
        branch: Changes = {}
        chain: Changes = {}  # by commands joined with && or ||, which an & would take as one
        scope, before = Scope(chain, branch, earlier, *outer.maps), ";"
        while self._at < len(self._line):
            self._take(_BLANK)
            keyword = found[0] if (found := self._take(_KEYWORD)) else None
            if keyword == closer:
                break
            if keyword in ("elif", "else") or before == ";;":
                earlier |= dict.fromkeys(branch)
                branch.clear()
            if keyword in ("then", "elif", "else", "do", "!", "time"):
                continue
            began = self._at
            changes = self._compound(scope, keyword) if keyword else {}
            changes |= self._simple(scope)
            blank = not keyword and self._at == began
            after = self._operator()
            if blank and after == "\n":
                continue
            if after not in ("|", "|&"):
                # Only zsh runs the end of a pipeline in the shell itself.
                chain |= dict.fromkeys(changes) if before.startswith("|") else changes
            if after not in _JOINERS:
                branch |= {} if after == "&" else chain
                chain.clear()
            if after == closer:
                break
            before = after
        self._depth -= 1
        return earlier | branch

    def _compound(self, scope: Scope, keyword: str) -> Changes:
        if keyword == "(":
            self.block(scope, ")")
            return {}
        if not (closer := "}" if keyword.endswith("{") else _CLOSERS.get(keyword)):
            return {}
        self._take(_BLANK)
        counter = self._word(scope) if keyword == "for" else None
        changes = self.block(scope, closer, counter or "")
        return changes if keyword == "{" else dict.fromkeys(changes)

    def _simple(self, scope: Scope) -> Changes:
        """Read words and redirections up to an operator, and return what the command changes."""
        words: list[str | None] = []
        assigned = scope.new_child()
        while self._take(_BLANK) and not _OPERATOR.match(self._line, self._at):
            declares = not words or words[0] in _DECLARES
            if redirect := self._take(_REDIRECT):
                self._redirect(scope, redirect[1])
            elif declares and (given := self._take(_ASSIGNMENT)):
                value = self._word(assigned, whole=True)
                is_list = self._line.startswith("(", self._at)
                assigned[given[1]] = None if given[2] or is_list else value
            elif self._line.startswith("(", self._at):
                self._pass_parentheses()
            elif words or not self._take(_TEST):
                began = self._at
                words.append(self._word(scope))
                if self._at == began:
                    raise _Lost
        if not words or words[0] in _DECLARES:
            return dict(assigned.maps[0])
        return self._run(scope, words[0], words[1:])

    def _run(self, scope: Scope, program: str | None, arguments: list[str | None]) -> Changes:
        end = arguments.index("--") if "--" in arguments else len(arguments)
        options = {word for word in arguments[:end] if word and word.startswith("-")}
        operands = [word for word in arguments[:end] if word not in options] + arguments[end + 1 :]
        if program == "tee":
            appends = any(re.match(r"--a|-[ip]*a", option) for option in options)
            for operand in operands:
                self._note(scope, operand, appends)
        elif program in ("cd", "pushd", "popd"):
            home = scope["HOME"] if program == "cd" and not options else None
            return {"PWD": _path(scope, operands[0] if operands else home)}
        elif program in ("read", "unset"):
            return dict.fromkeys(filter(None, operands))
        return {}

    def _redirect(self, scope: Scope, operator: str) -> None:
        self._take(_BLANK)
        began = self._at
        target = self._word(scope)
        if operator in ("<<", "<<-"):
            end = self._line[began : self._at].translate(_QUOTING)
            self._documents.append((end, operator == "<<-"))
        elif operator in (">", ">|", ">>"):
            self._note(scope, target, operator == ">>")
        # After >& comes a descriptor, or a name that bash expands a second time.
        elif operator == ">&" and re.fullmatch(r"(?![0-9]*-?$)[\w./-]+", target or ""):
            self._note(scope, target, False)

    def _operator(self) -> str:
        operator = self._expect(_OPERATOR)[0]
        if operator == "\n":
            for end, tabs in self._documents:
                while (row := self._expect(_LINE))[0]:
                    if (row[1].lstrip("\t") if tabs else row[1]) == end:
                        break
            self._documents.clear()
        return operator

    def _word(self, scope: Scope, *, whole: bool = False) -> str | None:
        """With `whole`, as in an assignment: nothing is split at spaces or matched to files."""
        parts = [scope["HOME"]] if self._take(_HOME) else []
        while found := self._take(_IN_WORD):
            if found.lastgroup == "quote":
                while not self._take(_QUOTE):
                    parts.append(self._part(scope, self._expect(_IN_QUOTES)))
                continue
            part = self._part(scope, found)
            loose = not whole and found.lastgroup in ("bare", "variable")
            parts.append(None if loose and part and _SPLIT_OR_MATCHED.search(part) else part)
        known = [part for part in parts if part is not None]
        return "".join(known) if known == parts and sum(map(len, known)) <= LONGEST else None

    def _part(self, scope: Scope, found: re.Match[str]) -> str | None:
        match found.lastgroup:
            case "sum":
                self._pass_parentheses()
            case "commands" | "pipe":
                self.block(scope, ")")
            case "variable":
                return scope.get(found["variable"])
            case str(literal):
                return found[literal]
        return None

    def _pass_parentheses(self) -> None:
        depth = 0
        while depth := depth + (1 if self._expect(_PARENTHESIS)[1] == "(" else -1):
            pass

    def _note(self, scope: Scope, target: str | None, appends: bool) -> None:
        if path := _path(scope, target):
            self.found.append((path, appends))

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self._line, self._at):
            self._at = found.end()
        return found

    def _expect(self, pattern: re.Pattern[str]) -> re.Match[str]:
        if not (found := self._take(pattern)):
            raise _Lost
        return found


def _path(scope: Scope, name: str | None) -> str | None:
    path = os.path.join(scope["PWD"] or "", name) if name else ""
    return path if os.path.isabs(path) and len(path) <= LONGEST and "\0" not in path else None
