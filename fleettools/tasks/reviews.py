"""`fleet task review-check`: whether a head has had two reviews that were really two."""

from __future__ import annotations

import os
import re
from itertools import combinations

import click
import msgspec

from fleettools.core import files, git, words
from fleettools.core.command import command
from fleettools.core.verdict import Answer, CouldNotLook, Refused, Verdict
from fleettools.observe import artifacts
from fleettools.tasks.access import existing, slug_argument

DIMENSIONS = ("family", "framing", "contract")
_FIELDS = {
    "model": "family",
    "model-family": "family",
    "produced-by": "family",
    "review-contract": "contract",
}
_MAKERS = {
    "claude": "claude|anthropic|opus|sonnet|haiku",
    "gpt": r"gpt|openai|codex|chatgpt|o\d",
    "gemini": "gemini|google|gemma",
}
_UNSAID = ("", "-", "?", "n/a", "none", "null", "unknown", "tbd")
_FINDING = r"[\d.) ]*findings?(?![a-z])[^:]*: *(?!(none|low|nit|info)\b)\S"
_MINOR = r"[\[(](low|nit|info)[\])]"
_GRAVE = r"[\[(](critical|high|medium)[\])]|(^|[.):] +)(critical|high|medium) *(:|$| - |\()"
_RESOLVED = r"[^:]*(: *\w+)?\W+(resolved|fixed) *[\])]"


class Review(msgspec.Struct):
    path: str
    approved: bool
    head: str = ""
    family: str = ""
    framing: str = ""
    contract: str = ""
    unresolved: list[str] = []


def parse(text: str, path: str) -> Review:
    """The verdict is the first line. The rest is `name: value` lines, among any other text."""
    first, *rest = text.strip().splitlines() or [""]
    review = Review(path, bool(artifacts.verdict_in(first)))
    for line in rest:
        plain = re.sub(r"[*`]", "", line).lower().lstrip(" \t-#>").rstrip()
        name, _, value = plain.partition(":")
        name, value = "-".join(name.replace("_", " ").split()), " ".join(value.split())
        if (name := _FIELDS.get(name, name)) in ("head", *DIMENSIONS) and value not in _UNSAID:
            setattr(review, name, getattr(review, name) or value.rstrip("."))
        elif _is_an_open_finding(plain) and value not in ("none", "0"):
            review.unresolved.append(plain)
    review.family = _family(review.family)
    return review


def _is_an_open_finding(line: str) -> bool:
    """One with no severity could be of any."""
    unranked = re.match(_FINDING, line) and not re.search(_MINOR, line)
    is_resolved = re.match(_RESOLVED, line) and not re.search(r"\bnot (resolved|fixed)", line)
    return bool(unranked or re.search(_GRAVE, line)) and not is_resolved


def _family(model: str) -> str:
    """`claude-opus-5` and `Sonnet` are one family."""
    known = (
        name
        for name, signs in _MAKERS.items()
        if re.search(rf"(?<![a-z])({signs})(?![a-z])", model)
    )
    return next(known, "".join(re.findall(r"[a-z]+", model.rpartition("/")[2])[:1]))


def objections(reviews: list[Review], head: str) -> list[str]:
    """Empty if they pass. An approval must name the whole head; an objection need not."""
    current = [review for review in reviews if review.head == head]
    maybe = [review for review in reviews if head.startswith(review.head)]
    found = [f"{review.path} does not approve" for review in maybe if not review.approved]
    found += [f"{r.path} has an unresolved finding: {x}" for r in maybe for x in r.unresolved]
    if len(current) < 2:
        found.append(f"{len(current)} of 2 reviews are of {head}")
        return found + [
            f"{r.path} is of {r.head or 'no head'}" for r in reviews if r not in current
        ]
    return found + min((_likenesses(*pair) for pair in combinations(current, 2)), key=len)


def _likenesses(one: Review, other: Review) -> list[str]:
    found = []
    for name in DIMENSIONS:
        ours, theirs = (re.sub(r"[\W_]+", " ", getattr(r, name)).strip() for r in (one, other))
        found += [f"{r.path} gives no {name}" for r, x in ((one, ours), (other, theirs)) if not x]
        if ours and ours == theirs:
            found.append(f"{one.path} and {other.path} have the same {name}, {ours}")
    return found


@command(example="fleet task review-check fix-login reviews/", name="review-check")
@slug_argument
@click.argument("given", metavar="PATH...", nargs=-1, required=True, type=click.Path())
@click.option("--head", metavar="REF", help="By default, where the task's work is now.")
def review_check(slug: str, given: tuple[str, ...], head: str | None) -> Answer:
    """Say whether a head has two approvals that differ in model family, framing and contract.

    Each PATH is a review, or a folder of them. None may have an unresolved high or medium finding.
    """
    task = existing(slug)
    tree = task.own_worktree
    removed = tree and not os.path.isdir(tree.path)
    folder, tip = (tree.repository, tree.branch) if tree and removed else (task.cwd, "HEAD")
    if not (commit := git.commit(folder, head or tip)):
        raise CouldNotLook(f"{head or tip} is no commit in {folder}")
    if not head and not removed and git.names(folder, "status", "--porcelain", "-uno"):
        raise Refused(f"{folder} has uncommitted changes, which nobody has reviewed", head=commit)
    reviews = [
        parse(files.read_text(path, files.MOST_BY_HAND) or "", path) for path in _files(given)
    ]
    found = objections(reviews, commit)
    return Answer.headed(
        f"{commit[:12]} {'is not' if found else 'is'} reviewed twice over",
        map(words.one_line, found),
        verdict=Verdict.REFUSED if found else Verdict.OK,
        head=commit,
        objections=found,
        reviews=reviews,
    )


def _files(given: tuple[str, ...]) -> list[str]:
    found = []
    for path in given:
        names = sorted(files.names(path)) if os.path.isdir(path) else None
        found += [path] if names is None else [os.path.join(path, x) for x in names if x[0] != "."]
    return list(filter(os.path.isfile, dict.fromkeys(found)))
