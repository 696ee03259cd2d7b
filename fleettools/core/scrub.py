"""Making text safe to send elsewhere: no secrets, no mentions and no markup."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

_TOKENS = r"""(?x)
    (?<![A-Za-z0-9])
    (?:[sr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|npm_|pypi-|hf_|AKIA|AIza)
    [\w-]{12,}
  | \beyJ[\w-]{8,}(?:\.[\w-]*){0,2}
  | (?<=://)[^\s/]+(?=@)
  | (?<=hooks\.slack\.com/)\S+
  | -----BEGIN[A-Z ]*PRIVATE\ KEY-----[\s\S]*
"""
_NAMES = "(?:token|secret|passw(?:or)?d|key)"
_LABELLED = rf"""(?xi)
    (
        (?: {_NAMES}["']?[ \t]*[=:] | (?<![\w-])--[\w-]*{_NAMES}[ \t]
          | (?:bearer|authorization:\ \w+)[ \t] )
        [ \t]* ["']?
    )
    (?: (?<=')[^'\n]{{6,}}(?='(?!\w)) | (?<=")[^"\n]{{6,}}(?="(?!\w)) | [^\s&"']{{6,}} )
"""
# Look-alikes that no chat service or mail reader acts on.
_INERT = str.maketrans("@<>[]*`~|#&", "\uff20\u2039\u203a\uff3b\uff3d\u2217'\u223c\xa6\uff03\uff06")


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    """Without `secrets`, the environment's own, or anything shaped like a token."""
    named = (v for k, v in os.environ.items() if re.search("TOKEN|KEY|SECRET|PASSW", k.upper()))
    for secret in sorted({*secrets, *named}, key=len, reverse=True):
        if len(secret) >= 8:
            text = text.replace(secret, "(secret)")
    return re.sub(_LABELLED, r"\1(secret)", re.sub(_TOKENS, "(secret)", text))


def defuse(text: str) -> str:
    return re.sub(r"\b_+|(?<!_)_+\b", "\uff3f", text.translate(_INERT))
