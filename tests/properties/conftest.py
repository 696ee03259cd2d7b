"""Seeded by default. `FLEET_FUZZ=5000 tests/run tests/properties` tries that many new examples."""

import os

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

FUZZ = int(os.environ.get("FLEET_FUZZ") or 0)
NO_LITERALS = providers.Constants()

settings.register_profile(
    "fleettools",
    max_examples=FUZZ or 100,
    derandomize=not FUZZ,
    database=None,
    deadline=None,
    print_blob=True,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("fleettools")


def pytest_itemcollected(item):
    if FUZZ:
        item.add_marker(pytest.mark.timeout(0))


@pytest.fixture(autouse=True)
def same_examples_every_run(monkeypatch):
    """Hypothesis also draws literals from whichever modules earlier tests happened to import."""
    if not FUZZ:
        monkeypatch.setattr(providers, "_get_local_constants", lambda: NO_LITERALS)


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _descriptor: None)
