"""What goes over the link: how many turns, how many bytes, and how much is ever in flight."""

import queue
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks import pair
from blindfair_services.families.linear import protocol
from blindfair_services.training import signed_sums
from tests.certification.cases import counted


@pytest.fixture
def frames(monkeypatch):
    """Every frame's size, and the length of the longest chain of frames that led to it."""
    seen = []

    class Counting(pair.Pipe):
        depth = 0

        def write(self, frame):
            seen.append((len(frame), self.depth + 1))
            super().write((frame, self.depth + 1))

        def read(self):
            frame, self.depth = super().read()
            return frame

    monkeypatch.setattr(pair, "Pipe", Counting)
    return seen


def test_certification_takes_eleven_flights(frames):
    assert counted((6000, 8192), (5000, 8192)).certify() == "pass"
    assert max(depth for _, depth in frames) == 11


def test_a_signed_sum_takes_eight_flights(frames):
    case = counted((0, 4000), (0, 4000))
    layout = signed_sums.SumLayout(tuple(case.statement.groupings), 8000, (100,), None)
    signs = np.ones((8000, 100), bool)
    pair.run_pair(
        lambda run: signed_sums.SumEvaluator(run, case.held, layout).sums(signs, run.progress),
        lambda run: signed_sums.SumGarbler(run, case.kept, layout).sums(run.progress),
    )
    assert max(depth for _, depth in frames) == 8


def test_the_traffics_shape_does_not_depend_on_secrets(frames):
    shapes = []
    for case in (counted((20, 20), (20, 20)), counted((0, 3), (9, 37), weights=(-2048, 2047))):
        case.certify()
        shapes.append(sorted(frames))
        frames.clear()
    assert shapes[0] == shapes[1]


def test_bounded_buffers_do_not_deadlock(monkeypatch):
    class Bounded(queue.Queue):
        def __init__(self):
            super().__init__(maxsize=16)

        def put(self, frame):
            super().put(frame, timeout=60)

    monkeypatch.setattr(pair, "queue", SimpleNamespace(SimpleQueue=Bounded))
    case = counted((30_000, 40_000), (24_000, 40_000))
    assert case.statement.people > 4 * protocol._ROWS_AHEAD
    assert case.certify() == "pass"
