import pytest

from fleettools.observe import screen

RULE = "\x1b[38;5;244m" + "─" * 30 + "\x1b[39m"
CURSOR, DIM, PLAIN = "\x1b[7m", "\x1b[0;2m", "\x1b[0m"


def pane(*box, footer="  manual mode on"):
    return screen.parse("\n".join(["❯ an earlier prompt", RULE, *box, RULE, footer]))


@pytest.mark.parametrize(
    ("box", "draft"),
    [
        ([f"❯\xa0{CURSOR} {PLAIN}"], ""),
        ([f"❯\xa0{CURSOR}r{DIM}un the tests{PLAIN}"], ""),
        ([f"❯\xa0{DIM}a long suggestion", f"  that wraps{PLAIN}"], ""),
        ([f"❯\xa0{CURSOR}r{PLAIN}un the tests"], "run the tests"),
        ([f"❯\xa0{CURSOR}y{PLAIN}"], "y"),
        ([f"❯\xa0/{CURSOR}c{DIM}lear{PLAIN}"], "/clear"),
        (["❯\xa0\x1b[38;2;2;2;2mcolour is not dim\x1b[39m"], "colour is not dim"),
        (["❯\xa0", "  second line"], "second line"),
        (["❯\xa0a", "  " + "─" * 9], "a\n  " + "─" * 9),
        (["!\xa0"], "!"),
        ([" ❯ 1. Yes", "   2. No"], None),
    ],
)
def test_the_input_line(box, draft):
    assert pane(*box).draft == draft


def test_a_stashed_draft_is_a_draft():
    assert pane("❯\xa0", footer="   draft stashed").has_draft
    assert not pane("❯\xa0").has_draft


def test_words_in_the_conversation_are_not_a_dialog():
    shown = screen.parse("\n".join(["Exit and stop tasks; trust this folder", RULE, "❯\xa0", RULE]))
    assert (shown.at_exit_dialog, shown.question) == (False, None)
