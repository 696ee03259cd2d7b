"""`nudge --list` and `nudge --stop`."""

from __future__ import annotations

import time

from fleettools.core import freeze, store, table, words
from fleettools.core.log import log
from fleettools.core.verdict import Answer, CouldNotLook, Refused
from fleettools.observe import address, caller, owed, roster
from fleettools.records import post, watcher
from fleettools.records import session as records
from fleettools.records.markers import STOOD_DOWN
from fleettools.records.post import Item, Letter, Wake


def show(target: str | None) -> Answer:
    only = _thread(target) if target else None
    fleet, now = roster.read(), time.time()
    live = {
        session.lineage.thread: session.lineage for session in fleet.sessions if session.lineage
    }
    owing = {kind: post.index(kind) for kind in (Wake, Letter)}
    gone, problems = records.departures({*owing[Wake], *owing[Letter]} - live.keys())
    found: dict[type[Item], list[dict[str, object]]] = {Wake: [], Letter: []}
    cells = []
    for kind in (Wake, Letter):
        for thread, paths in owing[kind].items():
            if target and thread != only:
                continue
            for path in paths if kind is Wake else paths[:1]:
                try:
                    if not (item := store.load(path, kind)):
                        continue
                except CouldNotLook as error:
                    problems.append(str(error))
                    continue
                record = live.get(thread) or gone.get(thread)
                sid, name = (record.sid, record.name) if record else (item.sid, "")
                what = (
                    owed.condition(item)
                    if isinstance(item, Wake)
                    else words.count(len(paths), "message")
                )
                facts = {"sid": sid, "name": name, "live": thread in live, "text": item.text}
                more = {"when": what} if kind is Wake else {"count": len(paths)}
                found[kind].append(facts | more | {"at": item.at, "path": path})
                name += "" if thread in live else " (not running)"
                cells.append((name, what, words.duration(now - item.at), item.text[:50], sid))
    listed = table.render(("SESSION", "WHAT", "AGE", "TEXT", "UUID"), cells, spare="UUID")
    answer = Answer.seen(
        listed if cells else "OK no wakes and no mail",
        problems,
        wakes=found[Wake],
        mail=found[Letter],
    )
    if cells and (trouble := watcher.trouble()):
        answer.notes.append(f"The watcher {trouble}; run watcher-doctor")
    if cells:
        answer.notes += freeze.notes()
    return answer


def stop(target: str | None, *, mail: bool, dry_run: bool) -> Answer:
    """Of another session's wakes, a session can end only those that it armed itself."""
    own = caller.session()
    if not (target := target or (own.sid if own else None)):
        raise Refused("this is not inside a session; give one with --sid")
    thread, own_thread = _thread(target), own.lineage.thread if own and own.lineage else None
    chosen = everything = post.paths_of(Letter if mail else Wake, thread) if thread else []
    if own and thread != own_thread:
        armed = ((path, None if mail else store.load(path, Wake)) for path in everything)
        chosen = [
            path for path, wake in armed if wake and own_thread and wake.armed_by == own_thread
        ]
        if everything and not chosen:
            raise Refused(f"what {target} has is not yours to end")
    if thread and not dry_run:
        if any(path.endswith(f".{post.STANDING}.json") for path in chosen):
            STOOD_DOWN.add(thread)
        for path in chosen:
            post.discard(path)
        log("nudge", f"{caller.described(own)} ended {len(chosen)} of {target}")
    what = words.count(len(chosen), "message" if mail else "wake")
    return Answer(f"OK {'would end' if dry_run else 'ended'} {what}", ended=len(chosen))


def _thread(target: str) -> str | None:
    try:
        record = address.conversation(target).record
    except address.NotLive:
        # Mail can outlive every record of its session.
        firsts = (store.load(paths[0], Letter) for paths in post.index(Letter).values())
        if found := next((letter for letter in firsts if letter and letter.sid == target), None):
            return found.thread
        raise
    return record.thread if record else None
