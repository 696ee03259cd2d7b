from tests.support.box import until
from tests.support.dummies import Dummy


class Screen:
    def __init__(self, box, line):
        self.box = box
        self.pane = box.ok(
            "tmux", "-u", "new", "-dP", "-F#{pane_id}", "-x80", "-y24", f"{line}; echo exit=$?; cat"
        )

    def shows(self, *words, timeout=40):
        return until(
            lambda: (
                all(w in (text := self.box.screen(self.pane)) for w in words)
                and self.box.screen(self.pane)
            ),
            timeout,
        )

    def press(self, *keys):
        self.box.ok("tmux", "send-keys", "-t", self.pane, *keys)

    def answer(self, key, question, text):
        self.press(key)
        self.shows(question)
        self.press(text, "Enter")


def test_at_80_by_24_with_100_sessions_each_key_does_its_job(box):
    box.cap(200)
    session = box.start("real-one", "--goal", "say walrus")
    for _ in range(98):
        Dummy(box)
    Dummy(box, name="[/tmp/x] [red]", status="waiting", waitingFor="input needed")
    box.ok("host-headroom")
    top = Screen(box, "fleet top")
    shown = top.shows("100 sessions, 1 waiting for you", "[/tmp/x] [red]: input needed", "q quit")
    assert all(part in shown for part in ("Memory", "Accounts", "Systems", "launch: started"))

    top.answer("/", "filter", "real")
    top.shows("filter: real")
    top.press("v")
    top.shows("manual mode on")
    top.press("v", "p")
    top.shows("real-one *")
    top.answer("m", "message for real-one", "hello-there")
    session.hears("hello-there")
    top.answer("x", "exit real-one?", "y")
    top.shows("99 sessions")
    top.press("e")
    top.shows("left through session")
    top.press("r")
    top.shows("100 sessions")
    top.press("e")
    top.shows("real-one *")

    client = box.terminal(f"TMUX= tmux attach -t {top.pane}", width=80)
    until(lambda: "real-one" in box.screen(client))
    top.press("a")
    until(lambda: box.ok("tmux", "list-clients", "-F#{session_name}") == "real-one")
    top.shows("q quit")
    top.press("q")
    top.shows("exit=0")


def test_on_a_terminal_the_demo_ends_in_top_with_a_session_in_each_state(bare_box):
    demo = Screen(bare_box, "fleet demo")
    try:
        states = ("waiting", "stalled", "walled", "unknown", "done", "idle", "working")
        demo.shows("7 sessions", *(f"  {state} " for state in states), timeout=150)
    finally:
        demo.press("q")
        demo.shows("exit=")
    demo.shows("the sandbox is gone", "exit=0")
