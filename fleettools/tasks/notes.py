"""`fleet task note` and `event`: a task's register."""

from __future__ import annotations

import click

from fleettools.core import given, words
from fleettools.core.command import TakesText, command, dry_run
from fleettools.core.verdict import Answer
from fleettools.records import task as tasks
from fleettools.tasks.access import editing, existing, slug_argument

MOST_BYTES = 10_000


@command(
    example='fleet task note fix-login "The redirect is fixed; the test is next"', cls=TakesText
)
@slug_argument
@click.argument("text")
@dry_run
def note(slug: str, text: str, dry_run: bool) -> Answer:
    """Add a line to a task's register, under your name."""
    text = given.text(text, "the note", MOST_BYTES)
    with editing(slug, dry_run=dry_run) as edit:
        edit.note(text)
    return Answer(f"OK {'would be ' * dry_run}noted", slug=slug)


@command(example='fleet task event fix-login "The staging database is down"', cls=TakesText)
@slug_argument
@click.argument("text", required=False)
@dry_run
def event(slug: str, text: str | None, dry_run: bool) -> Answer:
    """Note something, and wake the task's parent with it; with no text, print its register."""
    if text is None:
        found = tasks.entries(existing(slug).slug)
        lines = (f"{words.moment(each.at)} {each.author}: {each.text}" for each in found)
        return Answer("\n".join(map(words.one_line, lines)), slug=slug, events=found)
    from fleettools.tasks import parent

    text = given.text(text, "the event", MOST_BYTES)
    with editing(slug, dry_run=dry_run) as edit:
        edit.note(text)
    notes = [] if dry_run else parent.tell(edit.task, f"has news from {edit.author}:", text)
    return Answer(f"OK {'would be ' * dry_run}noted and passed on", notes=notes, slug=slug)
