"""Typing into a session's pane: never over a draft, into a dialog or a shell, or blind."""

from __future__ import annotations

import os
import re

from fleettools.core import clock, tmux
from fleettools.core.tmux import Pane
from fleettools.core.verdict import CouldNotLook, Refused
from fleettools.observe import panes, roster, screen
from fleettools.observe.roster import Session

ECHO_TIMEOUT = 10.0
PAUSE = 1.0


def pane_of(session: Session) -> Pane:
    """The pane, if a key that is sent there would reach this session and no other."""
    if not (pane := panes.find(session)):
        raise Refused(f"{session.name} is not in a tmux pane, so nothing can be typed to it")
    if pane.in_mode:
        raise Refused(f"the pane of {session.name} is in copy mode: somebody is reading it")
    if pane.synchronized or pane.input_off:
        raise Refused(f"the pane of {session.name} has its input turned off or synchronized")
    return pane


def clear_pane(session: Session) -> Pane:
    """The pane, if it shows an empty input line."""
    pane = pane_of(session)
    shown = screen.read(pane, session.agent)
    if shown.draft is None:
        raise Refused(f"{session.name} shows no input line: a dialog or another view is open")
    if shown.has_draft:
        raise Refused(f"{session.name} has a draft on its input line")
    return pane


def as_text(text: str, cwd: str) -> tuple[str, list[str]]:
    """`text` in a form that the input line only carries, and a note on each thing that changes."""
    text = text.replace("\r\n", "\n")
    if control := re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", text):
        raise Refused(f"the text has a control character, {control[0]!r}, which cannot be typed")
    notes = ["Typed tabs arrive as four spaces."] if "\t" in text else []

    def disarm(mention: re.Match[str]) -> str:
        named = os.path.expanduser((mention[1] or mention[2]).partition("#")[0])
        spellings = (named, re.sub(r"(?<!\W)\W+$", "", named))
        if not any(name and os.path.exists(os.path.join(cwd, name)) for name in spellings):
            return mention[0]
        notes.append(f"{mention[0]} was typed as \\{mention[0]}, so that no file is attached.")
        return f"\\{mention[0]}"

    # The last space keeps Enter from meeting a backslash or a completion menu.
    return re.sub(r'(?<![\w\\])@(?:"([^"]+)"|(\S+))', disarm, text) + " ", notes


def shows_just(session: Session, text: str) -> bool:
    """Whether the input line holds exactly this, as when whoever typed it was cut off."""
    return _same(screen.read(pane_of(session), session.agent).draft or "", text)


def submit(session: Session, text: str, *, already_typed: bool = False, busy: bool = False) -> None:
    """Paste `text`, and press Enter only on seeing it, and nothing else, on the input line."""
    pane = pane_of(session) if already_typed else clear_pane(session)
    if not already_typed:
        tmux.paste(pane, text)
    last, since = None, 0.0
    for spent in clock.ticks(ECHO_TIMEOUT):
        draft = screen.read(pane, session.agent).draft
        last, since = draft, since if draft == last else spent
        # Only once the person has paused: each key of theirs would cost them a character.
        if not already_typed and spent - since >= PAUSE and _follows_a_draft(draft, text):
            tmux.press(_still(session), *["BSpace"] * len(text))
            raise Refused(f"somebody began a draft in {session.name}, so the text was taken back")
        if _shows(draft, text):
            now = roster.again(session)
            if now and now.entry and now.entry.status in ("idle", "shell", *["busy"] * busy):
                tmux.press(_still(now), "Enter")
                return
            break
    raise CouldNotLook(
        f"{session.name} changed while the text was typed, so Enter was not pressed;"
        f" the text may be on its input line: fleet attach {session.sid}"
    )


def escape(session: Session) -> None:
    """Close the dialog that the caller has just seen, and wait for the input line."""
    pane = pane_of(session)
    tmux.press(pane, "Escape")
    for _ in clock.ticks(ECHO_TIMEOUT):
        now = roster.again(session)
        at_prompt = now and now.entry and now.entry.status != "waiting"
        if at_prompt and screen.read(pane, session.agent).draft is not None:
            return
    raise CouldNotLook(f"the dialog of {session.name} did not close: fleet attach {session.sid}")


def close_limit_dialog(session: Session) -> None:
    """For a session whose transcript shows the limit. Any other dialog is left for the person."""
    now = roster.again(session)
    in_a_dialog = now and now.entry and now.entry.status == "waiting"
    if in_a_dialog and screen.read(pane_of(session), session.agent).at_limit_dialog:
        escape(session)


def _still(session: Session) -> Pane:
    try:
        return pane_of(session)
    except Refused as refusal:
        raise CouldNotLook(f"{refusal}; the text is on its input line, unsent") from refusal


def _follows_a_draft(draft: str | None, text: str) -> bool:
    """Keys can arrive between the look at an empty line and the paste."""
    plain = text.isascii() and "\n" not in text  # so that one key takes back one character
    return bool(plain and draft and draft.endswith(text.rstrip()) and not _same(draft, text))


def _shows(draft: str | None, text: str) -> bool:
    if draft is None:
        return False
    folded = len(text) > 200 or "\n" in text
    if folded and re.fullmatch(r"\[Pasted text #\d+( \+\d+ lines?)?\]", draft):
        return True
    return _same(draft, text)


def _same(draft: str, text: str) -> bool:
    return "".join(draft.split()) == "".join(text.split())
