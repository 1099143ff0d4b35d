import gc
import os
import random
import threading

# Tests run in parallel, where the spinning threads of BLAS and OpenMP starve each other. The
# libraries read this as they load, here and in every process that a test starts.
os.environ["OMP_NUM_THREADS"] = "1"

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from benchmarks.datasets import DEFAULT_FOLDER
from tests.clock import Clock
from tests.system.world import World

_NO_DATA = not (DEFAULT_FOLDER / "datasets.json").exists()

# The same examples in every run, however busy the machine is.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--no-skips",
        action="store_true",
        help="fail a test that lacks a program or a data set",
    )


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Keep the garbage collector from walking all the imported libraries again and again."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_runtest_setup(item):
    if _NO_DATA and item.get_closest_marker("real_data"):
        pytest.skip("BLINDFAIR_DATA names no folder of data sets")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _unskipped((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _unskipped((yield), collector.config)


def _unskipped(report, config):
    if report.skipped and config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"Not run. {report.longrepr[-1]}"
    return report


def pytest_terminal_summary(terminalreporter):
    if _NO_DATA:
        terminalreporter.write_sep(
            "!", "Only the bundled Adult data was tested. Set BLINDFAIR_DATA for the other sets"
        )


@pytest.fixture
def clock(tmp_path_factory):
    """This process's clock, to be moved with `clock.advance(days=3)` until the test ends."""
    own = Clock(tmp_path_factory.mktemp("clock") / "clock")
    yield own
    own.leave()


@pytest.fixture
def own_world(tmp_path_factory):
    """Three daemons for this test alone, so that it may call `own_world.advance(days=3)`."""
    with World(tmp_path_factory.mktemp("own")) as started:
        yield started


@pytest.fixture
def repeatable(monkeypatch):
    """Seeds keys, batches and noise, for margins too thin to face fresh coins in every run."""
    streams = {}

    def stream():
        party = threading.current_thread().name
        if party not in streams:
            streams[party] = np.random.default_rng(list(party.encode()))
        return streams[party]

    def sample(variance, shape):
        return np.rint(stream().normal(0, variance**0.5, shape)).astype(np.int64)

    monkeypatch.setattr(os, "urandom", lambda size: stream().bytes(size))
    monkeypatch.setattr(random, "_urandom", os.urandom)  # which `secrets` uses
    monkeypatch.setattr("blindfair_services.training.noise.sample", sample)


@pytest.fixture(autouse=True)
def stamps_from_now(monkeypatch):
    """Stamps never step back, so one from an earlier test's future would outlast that test."""
    monkeypatch.setattr("blindfair_services.runtime.clock._last", 0)


@pytest.fixture(autouse=True)
def seeded_estimators():
    """scikit-learn draws from NumPy's global generator unless it is given a seed."""
    np.random.seed(0)
