"""What docs/memory.md promises of expiry."""

from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from fleettools.observe.pulse import State
from fleettools.records.task import Task, TaskState
from fleettools.session_cap.expire import Case, Fate, ration
from fleettools.session_cap.holds import Facts, holds, ignored
from tests.properties.tools import DAY, NOW

WINDOW = 2 * DAY
AT_REST = (State.IDLE, State.DONE, State.WALLED)


def task(state, updated_at):
    return Task("fix", state, None, "/w", "sid", "thread", 1, updated_at)


long_ago = st.integers(WINDOW, 400 * DAY).map(lambda age: NOW - age)
# A time in the future is what a clock that was set back leaves behind.
lately = (st.just(WINDOW - 1) | st.integers(-400 * DAY, WINDOW - 1)).map(lambda age: NOW - age)
unused = st.builds(
    Facts,
    state=st.sampled_from(AT_REST),
    started_at=long_ago,
    last_turn=st.none() | long_ago,
    tmux_activity=st.none() | long_ago,
    task=st.none()
    | st.builds(task, st.sampled_from([TaskState.DONE, TaskState.ABANDONED]), long_ago | lately)
    | st.builds(task, st.just(TaskState.AWAITING_HUMAN), long_ago),
)
HOLDS = {
    "state": st.sampled_from([state for state in State if state not in AT_REST]),
    "background": st.sampled_from([("a shell",), ("a cron", "a sub-agent")]),
    "pinned": st.just(True),
    "mail": st.just(True),
    "attached": st.just(True),
    "started_at": lately,
    "last_turn": lately,
    "tmux_activity": lately,
    "task": st.builds(task, st.just(TaskState.ACTIVE), long_ago | lately)
    | st.builds(task, st.just(TaskState.AWAITING_HUMAN), lately),
}
some_holds = st.fixed_dictionaries({}, optional=HOLDS)


@given(unused)
def test_a_session_with_no_hold_expires_and_a_lapsed_hold_is_named(facts):
    assert holds(facts, NOW, WINDOW) == []
    awaiting = facts.task is not None and facts.task.state is TaskState.AWAITING_HUMAN
    assert bool(ignored(facts, NOW)) == awaiting


@given(unused, st.fixed_dictionaries(HOLDS))
def test_any_one_hold_keeps_a_session(facts, each):
    for name, value in each.items():
        assert holds(replace(facts, **{name: value}), NOW, WINDOW), name


@given(unused, some_holds)
def test_no_hold_hides_or_cancels_another(facts, held):
    assert len(holds(replace(facts, **held), NOW, WINDOW)) == len(held)


@given(unused, some_holds, st.integers(0, 500 * DAY), st.integers(0, 500 * DAY))
def test_an_earlier_clock_or_a_longer_window_never_expires_more(facts, held, back, longer):
    facts = replace(facts, **held)
    assert len(holds(facts, NOW - back, WINDOW + longer)) >= len(holds(facts, NOW, WINDOW))


fates = st.sampled_from([Fate.SPARED, Fate.DUE, Fate.UNKNOWN, Fate.BY_HAND])


@given(st.lists(st.tuples(fates, st.booleans(), st.booleans()), max_size=24))
def test_three_go_at_most_and_a_crowd_needs_confirming(fleet):
    cases, stamps, agreed = [], [], set()
    for at, (fate, confirmed, used_since) in enumerate(fleet):
        case = Case(SimpleNamespace(sid=at, process=SimpleNamespace(start="1")), fate, [])
        cases.append(case)
        stamps += [case.stamp] if confirmed else []
        case.last_turn = NOW if used_since else None
        agreed |= {at} if confirmed and not used_since else set()
    due = [at for at, case in enumerate(cases) if case.fate is Fate.DUE]
    others = {at: case.fate for at, case in enumerate(cases) if at not in due}

    ration(cases, stamps)

    unagreed = len(set(due) - agreed)
    crowd = unagreed > 1 and 4 * unagreed > len(cases)
    going = [at for at, case in enumerate(cases) if case.fate is Fate.DUE]
    assert going == [at for at in due if at in agreed or not crowd][:3]
    assert all(cases[at].fate is fate for at, fate in others.items())
