"""`slug-owner`: it writes nothing."""

from __future__ import annotations

import click

from fleettools.act import own
from fleettools.core import words
from fleettools.core.command import command
from fleettools.core.verdict import Answer, CouldNotLook, Failure, Verdict, WrongUsage
from fleettools.observe import address, arguments, caller, owner
from fleettools.records import lease
from fleettools.records import task as tasks


@command(example="slug-owner fix-login && git push")
@click.argument("slug")
@arguments.sid_option
def slug_owner(slug: str, sid: str | None) -> Answer:
    """Say whether a task is yours: exit 0 MINE, 9 NOT MINE, 5 CANNOT TELL."""
    tasks.check_name(slug, "a slug", ())
    try:
        return _judge(slug, sid)
    except Failure as failure:
        if isinstance(failure, WrongUsage):
            raise
        text = words.one_line(f"CANNOT TELL {failure}")
        return Answer(text, verdict=Verdict.COULD_NOT_LOOK, slug=slug, reason=str(failure))


def _judge(slug: str, sid: str | None) -> Answer:
    held = owner.slug_leases(slug).read().leases.get(slug)
    if not held and lease.sharing():  # or two machines could each say yes
        raise CouldNotLook(f"{slug} is not bound in etcd; see fleet hosts renew, and operator-here")
    if not held and not ((task := tasks.load(slug)) and task.thread):
        raise CouldNotLook(f"nobody has bound {slug}; to take it: operator-here {slug}")
    epoch = held.generation if held else 1
    if sid:
        _, _, record, session = address.conversation(sid)
    elif not (session := caller.session()):
        raise CouldNotLook("this is not inside a session; give one with --sid")
    thread = owner.thread_of(session) if session else record and record.thread
    # The usual answer needs no look at the other sessions.
    found = None if held and held.holder == thread else own.current(slug)
    if held and held.has_lapsed and not found:
        raise CouldNotLook(
            f"the lease on {slug} ran out, so another may take it; see fleet hosts renew"
        )
    if not found or found.thread == thread:
        return Answer(f"MINE {slug}, epoch {epoch}", slug=slug, mine=True, epoch=epoch)
    if session and session.record and session.record.thread == found.thread:
        raise CouldNotLook(f"{slug} belongs to {found}")
    facts = {"owner": found.sid, "life": found.life}
    text = words.one_line(f"NOT MINE {slug}, epoch {epoch}, belongs to {found}")
    return Answer(
        text, verdict=Verdict.REFUSED, notes=(), slug=slug, mine=False, epoch=epoch, **facts
    )
