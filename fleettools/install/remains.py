"""What `fleet down` leaves, and what depends on each."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress

from fleettools.core import files, paths, process, settings
from fleettools.core.verdict import CouldNotLook
from fleettools.core.words import count, short_path, some
from fleettools.install import hooks, stragglers
from fleettools.observe import roster
from fleettools.records import accounts, archive, flag_file, post
from fleettools.records import task as tasks
from fleettools.recovery import durable


def listing() -> Iterator[str]:
    if sessions := roster.read().sessions:
        yield f"{count(len(sessions), 'session')}, now with no gate, guard, wake or expiry"
    if typed := stragglers.find()[1]:
        yield f"what you started: {some([f'{name} (pid {p.pid})' for p, name in typed.items()])}"
    homes = (process.variable(each.process.pid, "CLAUDE_CONFIG_DIR") or "" for each in sessions)
    on_accounts = sum(home.startswith(accounts.root("")) for home in homes)
    mail, wakes = (sum(map(len, post.index(kind).values())) for kind in (post.Letter, post.Wake))
    kept = {
        accounts.root(): f"the logins of {count(len(accounts.added()), 'account')};"
        f" {count(on_accounts, 'running session')} would be signed out without it",
        paths.jobs("sessions"): "the flags and folders that session-resume needs",
        paths.home("fleet-messages"): "messages that Codex and Pi sessions were pointed to",
        flag_file.folder(): "settings that session-resume needs; they can hold secrets",
        archive.folder(): "expired conversations, of which there may be no other copy",
        paths.jobs("tasks"): f"{count(len(tasks.slugs()), 'task')}, with their goals and notes",
        paths.jobs("nudge"): f"{count(mail, 'message')} and {count(wakes, 'wake')},"
        " which wait for fleet up",
        paths.jobs(""): "logs and other records, beside Claude Code's own background jobs",
        paths.jobs("queues"): "run queues, which wait for fleet up",
        paths.jobs("review-sub"): "subscriptions to pull requests, which wait for fleet up",
        paths.jobs("blocked"): "blocks, whose answers nothing now chases",
        durable.repository(): "the copy of the tasks that fleet sync pushes",
        settings.path(): "your settings",
    }
    yield from (
        f"{short_path(path)}: {what}" for path, what in kept.items() if os.path.exists(path)
    )
    if trees := list(_worktrees()):
        yield f"{count(len(trees), 'worktree')}, with any work that is uncommitted: {some(trees)}"
    if any(name.startswith(hooks.BACKUP) for name in files.names(paths.home())):
        yield f"{short_path(paths.home(hooks.BACKUP))}*: copies of your settings.json"
    yield "any line of fleet completion or fleet shell-init in your shell's profile"


def _worktrees() -> Iterator[str]:
    for slug in tasks.slugs():
        with suppress(CouldNotLook):  # it is counted among the tasks
            if (task := tasks.load(slug)) and task.worktree and os.path.isdir(task.worktree.path):
                yield short_path(task.worktree.path)
