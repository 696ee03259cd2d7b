"""Where alerts go: each Apprise URL in `alerts.urls`, or with none, the desktop."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from fleettools.core import programs, scrub
from fleettools.core.verdict import CouldNotLook

if TYPE_CHECKING:
    from apprise import Apprise

TIMEOUT = 15


def masked(url: str) -> str:
    """Most of an Apprise URL is its credential."""
    scheme, found, _ = url.partition("://")
    return f"{scheme}://…" if found else "…"


def service(url: str) -> Apprise:
    import apprise

    found = apprise.Apprise()
    if not found.add(url):
        raise CouldNotLook(
            f"Apprise does not know {masked(url)}; a plain webhook is written"
            " json://HOST/PATH, or jsons:// with TLS"
        )
    return found


def send(url: str, title: str, body: str) -> None:
    text = scrub.defuse(body)
    # By default Apprise sends a long body as it is, and a service that refuses it always will.
    for each in (found := service(url)):
        if each.overflow_mode == "upstream":
            each.overflow_mode = type(each.overflow_mode).SPLIT
    if not found.notify(text, scrub.defuse(title), body_format="text", timeout=TIMEOUT):
        raise CouldNotLook(f"{masked(url)} did not take the alert")


def desktop(title: str, body: str) -> None:
    """Many machines have no desktop, and that is no failure."""
    if programs.on_a_mac():
        show = "display notification (item 2 of argv) with title (item 1 of argv)"
        command = ["osascript", "-e", "on run argv", "-e", show, "-e", "end run", title, body]
    else:
        command = ["notify-send", "--", title, scrub.defuse(body)]
    with suppress(CouldNotLook):
        programs.run(*command, timeout=5)
