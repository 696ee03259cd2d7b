import os

import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support.box import Box  # noqa: E402
from tests.support.github import GitHub  # noqa: E402
from tests.support.webhook import Webhook  # noqa: E402

OUTSIDE = dict(os.environ)
LONG = ("test_damage", "test_packaging", "test_etcd", "test_soak", "test_surroundings")


def pytest_addoption(parser):
    parser.addoption("--skip-nothing", action="store_true", help="A test that is skipped fails.")


def pytest_collection_modifyitems(items):
    """The long ones go first, so that no core waits for one at the end."""
    items.sort(key=lambda item: item.path.stem not in LONG)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--skip-nothing"):
        report.outcome = "failed"
    return report


@pytest.fixture(autouse=True)
def cleared_environment(tmp_path, monkeypatch):
    """No test, in this process or in a child, can reach the real HOME or tmux server."""
    for name in OUTSIDE.keys() - {"PATH"}:
        monkeypatch.delenv(name, raising=False)
    for name in ("HOME", "TMUX_TMPDIR"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("LANG", "C.UTF-8")


@pytest.fixture
def bare_box():
    """A sandbox in which `fleet up` has not been run."""
    with Box() as box:
        with (box.config / "fleet.toml").open("a") as settings:
            settings.write("\n[session_cap]\nmax_sessions = 50\n")
        yield box


@pytest.fixture
def box(bare_box):
    bare_box.ok("fleet", "up")
    return bare_box


@pytest.fixture
def webhook(bare_box):
    """Where the sandbox's alerts go."""
    with Webhook() as hook:
        bare_box.set("alerts.urls", hook.url)
        yield hook


@pytest.fixture
def github(bare_box):
    """What the sandbox's `gh` speaks to. It has the repository acme/app, as `github.app`."""
    with GitHub(bare_box) as server:
        yield server


@pytest.fixture
def package_index():
    """The variables that let pip reach its index from this machine."""
    prefixes = ("PIP_", "SSL_", "REQUESTS_CA", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
    return {name: value for name, value in OUTSIDE.items() if name.upper().startswith(prefixes)}
