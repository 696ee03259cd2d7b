"""`fleet github`."""

from fleettools.core.command import Menu

_HERE = "fleettools.github"

github = Menu(
    "github",
    "Wait for CI, merge on evidence, and hear of reviews and of a red main.",
    example="fleet github merge-evidence acme/app#12",
    ci_wait=f"{_HERE}.ci_wait:ci_wait",
    merge_evidence=f"{_HERE}.merging:merge_evidence",
    merged=f"{_HERE}.merging:merged",
    red_main=f"{_HERE}.red_main.cli:red_main",
    review_sub=f"{_HERE}.subscriptions.cli:review_sub",
    gate_watch=f"{_HERE}.gate_watch:gate_watch",
)
