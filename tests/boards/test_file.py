"""Reading and changing the text."""

import difflib

import pytest

from fleettools.core.verdict import CouldNotLook
from fleettools.records.board import model
from fleettools.records.board.draft import Draft

CLEAN = '''# The launch
repo = "acme/app"

# about A
[[item]]
id = "A"   # first
paths = ["src/a"]
prs = [
  1,  # the schema
]
notes = """
[[item]]
id = "only words"
"""

[item.review]
by = "somebody"

# --- the second half ---

# about B
[[item]]
id = "B"
depends_on = ["A"]
'''
FORMS = {
    "BOM": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "no last newline": str.rstrip,
    "blank lines": lambda text: text.replace('\n[[item]]\nid = "B', '\n[[ item ]]  \n\n\tid = "B'),
    "letter case": lambda text: text.replace('\nid = "B', '\nID = "B').replace('["A"]', '["a"]'),
    "dashes, and one for a list": lambda text: text.replace(
        'depends_on = ["A"]', 'depends-on = "A"'
    ),
    "a capital heading": lambda text: text.replace('[[item]]\nid = "B', '[[Item]]\nid = "B'),
}


def meaning(draft):
    return [(x.id, x.paths, x.depends_on, x.prs) for x in draft.board.items.values()]


@pytest.mark.parametrize("form", FORMS)
def test_a_board_from_another_editor_reads_the_same_and_stays_as_it_was_saved(form):
    saved = FORMS[form](CLEAN)
    assert saved != CLEAN
    draft = Draft(saved, "it")
    assert meaning(draft) == meaning(Draft(CLEAN, "it"))
    draft.set("B", "status", "open")
    newline = "\r\n" if form == "CRLF" else "\n"
    assert draft.text().rstrip() == f'{saved.rstrip()}{newline}status = "open"'


def test_a_change_keeps_comments_order_and_unknown_fields_where_they_were():
    draft = Draft(CLEAN, "it")
    draft.set("A", "prs", [1, "acme/app#2"])
    draft.set("A", "status", "done")
    draft.set(None, "waiting_on_you", ["x"])
    changes = [
        x for x in difflib.ndiff(CLEAN.splitlines(), draft.text().splitlines()) if x[0] in "+-"
    ]
    assert [x.strip("+ ") for x in changes] == [
        "waiting_on_you = [",
        '"x",',
        "]",
        '"acme/app#2",',
        'status = "done"',
    ]
    draft.move_to_the_end("A")
    text = draft.text()
    assert (
        text.index("the second half")
        < text.index("# about B\n[[item]]")
        < text.index("# about A\n[[item]]")
    )


def test_items_that_are_written_in_one_list_can_be_changed_too():
    draft = Draft('item = [\n  { id = "A" },  # a\n  { id = 2 },\n]\n', "it")
    draft.set("2", "status", "open")
    assert Draft(draft.text(), "it").board.items["2"].fields == {"id": 2, "status": "open"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[[item]]\nid = ", "line 2|end of document"),
        ('[[item]]\nid = "A"\n[[item]]\nid = "a"', "item a: it is there twice"),
        ('[[item]]\ntitle = "x"', "item number 1: it needs an id"),
        ('[[item]]\nid = "A"\ndepends_on = "Z"', "depends on Z, which is no item"),
        ('[[item]]\nid = "A"\nprs = [3]', "#3 is in no repository"),
        ('[[item]]\nid = "A"\npaths = [true]', "paths should be text"),
        ('[item]\nid = "A"', "begins with the line"),
        ('[[itme]]\nid = "A"', "write ..item"),
        ('[[items]]\nid = "A"', "write ..item"),
        ("[[item]]\n" * 20_001, "over 20,000"),
    ],
    ids=lambda text: text[-20:],
)
def test_a_mistake_is_named(text, cause):
    with pytest.raises(CouldNotLook, match=cause):
        model.parse(text, "it")
