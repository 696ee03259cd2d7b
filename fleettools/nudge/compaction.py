"""Typing `/compact` for a session that asked, and learning from its transcript how that went."""

from __future__ import annotations

import re

from fleettools.act import gate, keyboard, speak
from fleettools.core import clock, words
from fleettools.core.log import log
from fleettools.observe.lines import System, User
from fleettools.observe.roster import Session
from fleettools.records.attempt import Attempt
from fleettools.records.post import Compact, Entry, Wake

KEEP = "Keep what is needed to carry on with the open work."
"""After a bare /compact, Claude Code shows a hint that cannot be told from typed text."""
MOST_TRIES = 2
SHOWS_WITHIN = 10.0
"""Seconds after which an idle session that shows no trace of the command never got it."""


def _outcome(typed: Attempt) -> str | None:
    """In words for the session; None while the transcript does not say."""
    asked = False
    for line in speak.follow(typed).lines():
        if isinstance(line, System) and line.subtype == "compact_boundary":
            return "Your context has been compacted."
        text = line.message.text if isinstance(line, User) else ""
        text = str(line.content) if isinstance(line, System) else text
        asked |= "<command-name>/compact" in text
        if asked and (said := re.search(r"<local-command-std\w+>(.*?)</", text, re.DOTALL)):
            return f"Your context was NOT compacted: {words.one_line(said[1])[:300]}"
    return None


def advance(entry: Entry[Wake], compact: Compact, session: Session) -> str | None:
    """Type it if need be. Returns the outcome once there is one."""
    if compact.typed and (found := _outcome(compact.typed)):
        return found
    line, _ = keyboard.as_text(f"/compact {compact.keep or KEEP}", session.cwd)
    with gate.alone_with(session):
        since = gate.at_rest(session)[1].status_since
        if compact.typed and clock.within(SHOWS_WITHIN, max(since, compact.typed.at)):
            return None
        if not (left_there := bool(compact.typed) and keyboard.shows_just(session, line)):
            if compact.tries >= MOST_TRIES:
                return "Your context was NOT compacted: /compact was typed, and left no trace."
            keyboard.clear_pane(session)
        compact.typed, compact.tries = speak.attempt_on(session), compact.tries + 1
        entry.keep()
        log("nudge", f"typing /compact for {session.sid}")
        keyboard.submit(session, line, already_typed=left_there)
    return None
