"""Sums of signs, read back as sums of a table's columns."""

import numpy as np
import pytest

from blindfair_services.training import instruments
from blindfair_services.training.sealed import signs


def table_of(people):
    """With skewed, rare, constant and repeated columns. Membership is not linear in any."""
    rng = np.random.default_rng(0)
    member = rng.random(people) < 0.3
    numbers = rng.normal(size=(people, 3)) * np.where(member, 2, 1)[:, None] + member[:, None]
    kinds = np.eye(4)[np.minimum(rng.geometric(np.where(member, 0.4, 0.7)) - 1, 3)]
    return np.column_stack([np.ones(people), numbers, np.abs(numbers[:, 0]), kinds]), member


@pytest.mark.parametrize(("people", "error"), [(4000, 0.03), (300_000, 0.006)])
def test_a_groups_sums_come_back_with_an_error_that_shrinks_with_the_people(people, error):
    table, member = table_of(people)
    chosen, restoring = signs.instrumental(table, table[:, 1:4].sum(axis=1), 0)
    assert chosen.shape == (people, instruments.count_for(table.shape[1]))
    found = (2 * chosen[member].sum(axis=0) - member.sum()) @ restoring
    off = (found - table[member].sum(axis=0)) / people
    assert (np.abs(off) <= error * table.std(axis=0) + 1e-3).all()


def test_the_stated_noise_is_that_of_the_reading():
    table, _ = table_of(2000)
    whitener = instruments.Whitener(table)
    assert np.cov(whitener(table).T) == pytest.approx(np.eye(7), abs=0.01)
    reading = instruments.Instruments(table, whitener, table[:, 1], 7).reading(100)
    draws = np.random.default_rng(0).normal(0, 10, (20_000, len(reading.matrix))) @ reading.matrix
    assert draws.var(axis=0) == pytest.approx(np.diag(reading.noise), rel=0.06)
