"""Making text safe to send elsewhere: no secrets, no mentions and no markup."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping

MARK = "(secret)"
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
          | (?:bearer|authorization:\ \w+)[ \t] | [ ](?:-u|--user)[ ]["']?[\w.-]{1, 64}: )
        [ \t]* ["']?
    )
    (?: (?<=')[^'\n]{{6,}}(?='(?!\w)) | (?<=")[^"\n]{{6,}}(?="(?!\w)) | [^\s&"']{{6,}} )
"""
# Look-alikes that no chat service or mail reader acts on.
_INERT = str.maketrans("@<>[]*`~|#&", "\uff20\u2039\u203a\uff3b\uff3d\u2217'\u223c\xa6\uff03\uff06")


def secrets_in(env: Mapping[str, str]) -> list[str]:
    return [env[name] for name in env if re.search("TOKEN|KEY|SECRET|PASSW", name.upper())]


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    """Without `secrets`, the environment's own, or anything shaped like a token."""
    named = secrets_in(os.environ)
    for secret in sorted({*secrets, *named}, key=len, reverse=True):
        if len(secret) >= 8:
            text = text.replace(secret, MARK)
    return re.sub(_LABELLED, rf"\1{MARK}", re.sub(_TOKENS, MARK, text))


def holds_a_token(text: str) -> bool:
    """Surer than `redact`, which takes much ordinary prose for a secret."""
    return bool(re.search(_TOKENS, text)) or any(
        len(x) >= 16 and x in text for x in secrets_in(os.environ)
    )


def defuse(text: str) -> str:
    return re.sub(r"\b_+|(?<!_)_+\b", "\uff3f", text.translate(_INERT))
