"""What a session's pane shows: its input line, if it has one, and what lies below that."""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING

import msgspec

from fleettools.core import tmux

if TYPE_CHECKING:
    from rich.text import Text

    from fleettools.observe.agents import Agent

PROMPT = "❯\xa0"
SHELL_PROMPT = "!\xa0"


class Screen(msgspec.Struct, frozen=True):
    text: str
    draft: str | None
    """What is typed on the input line. None when there is no such line: a dialog, or a shell."""
    footer: str = ""
    pointer: str = "❯"
    """What marks the choice in a dialog."""

    @property
    def has_draft(self) -> bool:
        return bool(self.draft) or "draft stashed" in self.footer

    @property
    def bypassing(self) -> bool | None:
        """Whether the footer shows bypass mode; None when it names no mode."""
        if "bypass permissions on" in self.footer:
            return True
        return False if "mode on" in self.footer or "accept edits on" in self.footer else None

    @property
    def planning(self) -> bool:
        return "plan mode on" in self.footer

    @property
    def logged_out(self) -> bool:
        return "Not logged in" in self.footer

    @property
    def at_limit_dialog(self) -> bool:
        return self._dialog("Stop and wait for limit to reset")

    @property
    def at_exit_dialog(self) -> bool:
        return self._dialog("Exit and stop tasks") or self._dialog("Exiting worktree session")

    @property
    def question(self) -> str | None:
        """What a starting session is asking a person, if anything."""
        if self._dialog("trust this folder"):
            return "whether to trust its folder"
        if self._dialog("login method") or self._dialog("API key"):
            return "how to log in"
        return "a question" if self._dialog(self.pointer) else None

    def _dialog(self, phrase: str) -> bool:
        return self.draft is None and phrase.lower() in self.text.lower()


def read(pane: tmux.Pane, agent: Agent) -> Screen:
    return agent.screen(tmux.capture(pane))


def parse(
    captured: str, prompts: tuple[str, ...] = (PROMPT, SHELL_PROMPT), pointer: str = "❯"
) -> Screen:
    """The input line lies between the last two rules, and begins with one of `prompts`."""
    from rich.text import Text

    whole = Text.from_ansi(captured)
    lines = list(whole.split("\n"))
    # A draft's own lines are indented, so none of them is taken for a rule.
    rules = [at for at, line in enumerate(lines) if line.plain.startswith("─")]
    for top, bottom in list(pairwise(rules))[-1:]:
        box = lines[top + 1 : bottom]
        if box and box[0].plain.startswith(prompts):
            footer = "\n".join(line.plain for line in lines[bottom + 1 :])
            return Screen(whole.plain, _typed(box, prompts[0]), footer)
    return Screen(whole.plain, None, pointer=pointer)


def _typed(box: list[Text], prompt: str) -> str:
    from rich.style import Style

    typed = "\n".join(line.plain for line in box).removeprefix(prompt).strip()
    # A suggestion is dim, but for its first character, which the cursor may cover.
    first = box[0][len(prompt) + 1 :]
    for line in (first, *box[1:]):
        spans = (span for span in line.spans if isinstance(span.style, Style) and span.style.dim)
        dim = {at for span in spans for at in range(span.start, span.end)}
        if any(character.strip() and at not in dim for at, character in enumerate(line.plain)):
            return typed
    return "" if first.plain.strip() and box[0].plain.startswith(prompt) else typed
