"""Noise drawn in the circuit, against the distributions' definitions."""

import math
from bisect import bisect_right
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

from benchmarks.pair import run_pair
from blindfair import Privacy
from blindfair.rules import margin
from blindfair_services.engine.arithmetic import from_bits
from blindfair_services.engine.circuits import joint_noise
from blindfair_services.engine.garbling import Evaluator, Garbler
from tests.engine.clear import Clear, value

DISTANCE = Privacy().draw_distance
LAPLACE = joint_noise.laplace(margin.EPSILON, margin.DELTA / 3)


def chances(table):
    edges = [0, *table.thresholds, 1 << table.bits]
    return np.array(
        [float(Fraction(step, 1 << table.bits)) for step in np.diff(np.array(edges, object))]
    )


def support(table):
    return np.arange(1 << table.width) - (1 << table.width - 1)


@pytest.mark.parametrize(
    "noise", [LAPLACE, *(joint_noise.gaussian(v, DISTANCE) for v in (0.01, 5.3))]
)
def test_the_search_is_right_on_both_sides_of_every_threshold(noise):
    (table,) = noise.tables
    points = [0, *table.thresholds, *(max(t - 1, 0) for t in table.thresholds)]
    drawn = value(noise.draw(Clear().numbers(points, table.bits)), signed=True)
    assert drawn == [support(table)[bisect_right(table.thresholds, u)] for u in points]


def test_the_laplace_table_is_scipys_distribution():
    (table,) = LAPLACE.tables
    assert np.abs(chances(table) - stats.dlaplace(0.6).pmf(support(table))).sum() < 1e-15
    assert list(support(table) + margin.CENTRE) == list(margin.MARGINS)


@pytest.mark.parametrize("variance", [0.25, 5.5, 1024, 1025, 40_000])
def test_the_tables_add_up_to_a_discrete_gaussian(variance):
    total, lowest = np.ones(1), 0
    for place, table in enumerate(joint_noise.gaussian(variance, DISTANCE).tables):
        spread = np.zeros(4**place * len(support(table)))
        spread[:: 4**place] = chances(table)
        total, lowest = np.convolve(total, spread), lowest + 4**place * support(table)[0]
    ideal = np.exp(-((np.arange(len(total)) + lowest) ** 2) / (2 * variance))
    assert np.abs(total - ideal / ideal.sum()).sum() < 1e-14


@pytest.mark.parametrize("variance", [3000, 1e15])
def test_wide_noise_has_its_variance_and_cannot_overflow(variance):
    noise = joint_noise.gaussian(variance, DISTANCE)
    bits = np.random.default_rng(1).integers(0, 2, (noise.random_bits, 300))
    bits[:, 0], bits[:, 1] = 0, 1
    lowest, highest, *drawn = value(noise.draw(Clear().constant(bits)), signed=True)
    assert min(-lowest, highest) > 8 * math.sqrt(variance)
    assert stats.kstest(np.array(drawn) / math.sqrt(variance), "norm").pvalue > 0.01


def test_the_strictest_terms_have_a_table():
    strict = Privacy(epsilon=100, delta=1e-30).draw_distance
    (table,) = joint_noise.gaussian(2, strict).tables
    assert 2.0 ** (table.width - table.bits) <= strict / 2


@pytest.mark.parametrize("idle", [Evaluator, Garbler])
def test_a_party_that_puts_in_zeros_does_not_change_the_noise(idle, monkeypatch):
    monkeypatch.setattr(
        joint_noise, "os", type("Os", (), {"urandom": np.random.default_rng(2).bytes})
    )

    def side(role):
        def play(run):
            party = role(run)
            coins = np.zeros((64, 4000), np.uint8) if role is idle else LAPLACE.coins(4000)
            return party.reveal_to_garbler(LAPLACE.draw(party.shared_input(coins)))

        return play

    drawn = from_bits(run_pair(side(Evaluator), side(Garbler))[1], signed=True)
    assert drawn.var() == pytest.approx(stats.dlaplace(0.6).var(), rel=0.15)
    assert abs(drawn.mean()) < 0.15
