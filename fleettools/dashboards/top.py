"""The screen of `fleet top`. Each key runs the tool that a person would type, with its checks."""

from __future__ import annotations

import subprocess
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

from rich.text import Text
from textual import work
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.widgets import DataTable, Footer, Input, Static

from fleettools.core import programs, tmux, words
from fleettools.core.verdict import Failure, Refused
from fleettools.dashboards.view import Session, View, Viewer
from fleettools.observe import address, panes
from fleettools.sessions.status import STYLES
from fleettools.systems.cli import COLOURS
from fleettools.systems.signals import State

EVERY = 2.0
HEADINGS = ("NAME", "STATE", "FOR", "CONTEXT", "MEMORY", "ACCOUNT", "WHERE")
SPARKS = "▁▂▃▄▅▆▇█"


class Top(App[None]):
    ENABLE_COMMAND_PALETTE = False
    CSS = """
    Static { text-wrap: nowrap; text-overflow: ellipsis; padding: 0 1; }
    #banner { max-height: 5; }
    DataTable { height: 1fr; min-height: 4; overflow-x: hidden; scrollbar-size-vertical: 1; }
    #below { height: auto; max-height: 40%; border-top: solid $primary; }
    #below.question { text-wrap: wrap; max-height: 70%; }
    Input { display: none; }
    """
    BINDINGS = [
        Binding("slash", "filter", "filter"),
        Binding("v", "preview", "preview"),
        Binding("a", "attach", "attach"),
        Binding("m", "message", "msg"),
        Binding("p", "pin", "pin"),
        Binding("x", "leave", "exit"),
        Binding("e", "ended", "ended"),
        Binding("r", "resume", "resume"),
        Binding("b", "answer", show=False),
        Binding("q", "quit", "quit"),
        Binding("escape", "cancel", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._viewer, self._view = Viewer(), View(0)
        self._shown: list[Session] = []
        self._wanted, self._pane = "", Text()
        self._ended = self._previewing = self._looking = False
        self._on_answer: Callable[[str], object] | None = None
        self._table: DataTable[Text] = DataTable(cursor_type="row")
        self._input = Input(compact=True)
        self._question: list[Text] = []

    def compose(self) -> ComposeResult:
        yield from (Static(id="banner"), self._table, Static(id="below"), self._input, Footer())

    def on_mount(self) -> None:
        self._table.add_columns(*HEADINGS)
        self._table.focus()
        self.set_interval(EVERY, self.look)
        self.look()

    @property
    def _chosen(self) -> Session | None:
        return (
            self._shown[self._table.cursor_row]
            if self._table.cursor_row < len(self._shown)
            else None
        )

    def look(self) -> None:
        if not self._looking:
            self._looking = True
            self._look(self._chosen if self._previewing else None)

    @work(thread=True)
    def _look(self, previewed: Session | None) -> None:
        view = self._viewer.read(with_ended=self._ended)
        pane = _screen_of(previewed) if previewed else Text()
        self._view, self._pane, self._looking = view, pane, False
        self.call_from_thread(self._draw)

    def _draw(self) -> None:
        view, chosen, table = self._view, self._chosen, self._table
        listed = view.ended if self._ended else view.sessions or []
        matching = (
            s
            for s in listed
            if self._wanted in f"{s.name} {s.state} {s.where} {s.account} {s.sid}".lower()
        )
        self._shown, scrolled = list(matching), table.scroll_y
        table.clear()
        table.add_rows(map(_cells, self._shown))
        # The cursor stays on its session when the order changes, so that no key reaches another.
        row = next(
            (at for at, each in enumerate(self._shown) if chosen and each.sid == chosen.sid), 0
        )
        table.scroll_y = table.scroll_target_y = scrolled
        table.move_cursor(
            row=row, scroll=bool(chosen) and not scrolled <= row < scrolled + table.size.height - 1
        )
        self.query_one("#banner", Static).update(_banner(view, self._wanted, self._ended))
        room = max(3, int(self.size.height * 0.4) - 1)
        below = self._pane.split()[-room:] if self._previewing else _summary(view)[:room]
        is_answering = self._input.display and self._question
        panel = self.query_one("#below", Static).set_class(bool(is_answering), "question")
        panel.update(Text("\n").join(self._question if is_answering else below))

    def _ask(self, question: str, then: Callable[[str], object] | None) -> None:
        """With no `then`, what is typed is the filter."""
        self._on_answer, self._input.placeholder, self._input.value = then, question, ""
        self._question = []
        self._input.display = True
        self._input.focus()

    def on_input_changed(self, event: Input.Changed) -> None:
        if self._input.display and not self._on_answer:
            self._wanted = event.value.lower()
            self._draw()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        then, self._input.display = self._on_answer, False
        self._table.focus()
        if then and event.value:
            then(event.value)

    def on_data_table_row_selected(self) -> None:
        self.action_attach()

    def action_cancel(self) -> None:
        self._wanted, self._input.display = "", False
        self._table.focus()
        self._draw()

    def action_filter(self) -> None:
        self._ask("filter", None)

    def action_preview(self) -> None:
        self._previewing = not self._previewing
        self.look()

    def action_ended(self) -> None:
        self._ended = not self._ended
        self._draw()
        self.look()

    def action_message(self) -> None:
        if chosen := self._chosen:
            self._ask(
                f"message for {chosen.name}",
                lambda text: self._run("msg", "--queue", *_address(chosen), "--", text),
            )

    def action_answer(self) -> None:
        """The chosen session's question, or else the oldest."""
        own = (self._chosen.name, self._chosen.sid) if self._chosen else ()
        for block in sorted(_questions(self._view), key=lambda each: each["of"] not in own)[:1]:
            answer = partial(self._run, "fleet", "blocked", "answer", block["id"], "--")
            self._ask(f"your answer to {block['id']}, or an option's number", answer)
            self._question = [*map(Text, block["lines"][:-1])]
            self._draw()

    def _chosen_here(self) -> Session | None:
        if (chosen := self._chosen) and chosen.host:
            self.notify(
                f"That is for a session on this machine; run it on {chosen.host}", markup=False
            )
            return None
        return chosen

    def action_pin(self) -> None:
        if chosen := self._chosen_here():
            self._run("session-cap", "unpin" if chosen.pinned else "pin", chosen.sid)

    def action_leave(self) -> None:
        if chosen := self._chosen:
            self._ask(
                f"exit {chosen.name}? y and Enter",
                lambda said: (
                    said.lower() in ("y", "yes") and self._run("session-exit", *_address(chosen))
                ),
            )

    def action_resume(self) -> None:
        if chosen := self._chosen_here():
            self._run("session-resume", chosen.sid)

    def action_attach(self) -> None:
        if chosen := self._chosen_here():
            with self.suspend():
                jump = [programs.ours("fleet"), "attach", chosen.sid]
                done = subprocess.run(jump, stderr=subprocess.PIPE, text=True)  # until they detach
            if done.returncode:
                self.notify(words.one_line(done.stderr), severity="error", markup=False)

    @work(thread=True)
    def _run(self, tool: str, *arguments: str) -> None:
        try:
            said = programs.run(programs.ours(tool), *arguments, timeout=120)
            self.notify(words.one_line(said), markup=False)
        except Failure as failure:
            self.notify(words.one_line(str(failure)), severity="error", timeout=10, markup=False)
        self.call_from_thread(self.look)


def _address(session: Session) -> list[str]:
    return [*["--host", session.host] * bool(session.host), session.sid]


def _cells(session: Session) -> list[Text]:
    name = Text(session.name[:24] + " *" * session.pinned)
    state = Text(session.state, STYLES.get(("STATE", session.state), ""))
    rest = (session.lasted, session.context, session.memory, session.account, session.where)
    return [name, state, *map(Text, rest)]


def _questions(view: View) -> list[dict[str, Any]]:
    return [block for block in view.blocks if block["state"] == "open"]


def _banner(view: View, wanted: str, ended: bool) -> Text:
    needy = [each for each in view.sessions or () if each.needs_you]
    head = "The sessions cannot be seen"
    if view.sessions is not None:
        head = f"{words.count(len(view.sessions), 'session')}, {len(needy)} waiting for you"
    head += "; showing those that ended" * ended + f"; filter: {wanted}" * bool(wanted)
    lines = [Text(head, "bold"), *(Text(line, "yellow") for line in view.banner[:2])]
    for block in _questions(view)[:1]:
        waiting = words.count(len(_questions(view)), "question")
        asked = words.one_line(f"{waiting}, b to answer. {block['of']}: {block['question']}")
        lines.insert(1, Text(asked, "bold yellow"))
    lines += [Text(f"{each.name}: {each.why}", "yellow") for each in needy[:3]]
    lines[1:1] = [Text(f"COULD NOT LOOK {problem}", "red") for problem in view.problems[:1]]
    return Text("\n").join(lines)


def _summary(view: View) -> list[Text]:
    points = view.trend[:: -max(1, len(view.trend) // 16)][:16][::-1]
    trend = "".join(SPARKS[max(0, min(7, int(8 * share)))] for _, share in points)
    lines = [Text.assemble(("Memory   ", "bold"), (trend and f"{trend} ", "cyan"), view.memory)]
    accounts = [
        " ".join(
            [
                each["name"],
                *(f"{w['used']:.0%}" for w in each["windows"].values()),
                each["standing"],
            ]
        )
        for each in view.accounts
    ]
    lines.append(Text.assemble(("Accounts ", "bold"), " · ".join(accounts) or "none is measured"))
    fine = (State.OK, State.OFF)
    troubled = [
        Text(f"{row.id} {row.state}", COLOURS[row.state])
        for row in view.systems
        if row.state not in fine
    ]
    counts = Counter(row.state for row in view.systems if row.state in fine)
    systems = Text(", ").join([*troubled, *(Text(f"{n} {state}") for state, n in counts.items())])
    lines.append(Text.assemble(("Systems  ", "bold"), systems))
    for heading, shown in (
        ("Hosts    ", [f"{host.name} {host.state}" for host in view.hosts]),
        ("Tasks    ", [f"{each['slug']} {each['standing']}" for each in view.tasks]),
        ("Blocks   ", [f"{each['id']} {each['state']} {each['age']}" for each in view.blocks]),
        ("Boards   ", [*map(_board, view.boards)]),
        ("Queues   ", [f"{each['name']} {each['state']}" for each in view.queues]),
    ):
        lines += [Text.assemble((heading, "bold"), " · ".join(shown))] if shown else []
    return lines + [Text(event, "dim") for event in view.events[:4]]


def _board(board: dict[str, Any]) -> str:
    waiting = f", {len(board['waiting_on_you'])} waiting on you" * bool(board["waiting_on_you"])
    return f"{board['name']} {board['progress']}{waiting}{' (stale)' * (board['state'] != 'ok')}"


def _screen_of(session: Session) -> Text:
    try:
        if session.host or not (pane := panes.find(address.live(session.sid))):
            raise Refused(f"{session.name} is in no tmux pane here")
        lines = Text.from_ansi(tmux.capture(pane)).split()
    except Failure as failure:
        return Text(words.one_line(str(failure)))
    return Text("\n").join(line for line in lines if line.plain.strip())
