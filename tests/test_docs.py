"""The manual says what the code does."""

import re

from fleettools.core import settings
from tests.support import reference
from tests.support.box import ROOT

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]


def test_the_command_reference_is_up_to_date():
    assert reference.PATH.read_text() == reference.page(), reference.__doc__


def test_every_setting_is_listed_with_its_default():
    page = (ROOT / "docs/settings.md").read_text()
    listed = dict(re.findall(r"(?m)^\| `(\w+\.\w+)` \| `?(.*?)`? \|", page))
    defaults = {name: settings.show(settings.get(name)) for name in settings.names()}
    assert listed == defaults | {"session_cap.max_sessions": "35 per 64 GB of memory"}


def test_every_link_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
        return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}

    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            assert not anchor or anchor in anchors(target), (page, path, anchor)
