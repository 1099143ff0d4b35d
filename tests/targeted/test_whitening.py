import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from blindfair.errors import InputError
from blindfair_services.protocols.targeted.rates import decision_rows
from blindfair_services.protocols.whitening import COUNT, NORM, clip, restoring_matrix, whiten

FINITE = st.floats(allow_nan=False, allow_infinity=False)
SHAPES = array_shapes(min_dims=2, max_dims=2, max_side=12)
quick = settings(max_examples=150, derandomize=True, deadline=None)


def longest_square(rows):
    return max(sum(value * value for value in row) for row in rows.tolist())


def design_of(*columns):
    return np.column_stack([np.ones(len(columns[0])), *columns])


@quick
@given(arrays(float, SHAPES, elements=FINITE))
def test_no_table_gives_a_row_past_the_norm(table):
    rows = whiten(table)
    assert rows.shape == table.shape
    assert (rows[:, 0] == COUNT).all()
    assert longest_square(rows) <= NORM**2


@quick
@given(arrays(float, SHAPES, elements=FINITE), st.integers(1, 2**15 - 1))
def test_clipping_holds_for_any_numbers(rows, norm):
    assert longest_square(clip(rows, norm)) <= norm**2


def test_clipping_holds_when_every_entry_rounds_up():
    rows = np.full((1, 1000), 31.51)  # shorter than 1000 until it is rounded to 32
    assert 950**2 < longest_square(clip(rows, 1000)) <= 1000**2


def test_short_rows_are_only_rounded():
    assert clip(np.array([[3.4, -7.6]]), 100).tolist() == [[3, -8]]


@quick
@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=24)))
def test_rows_of_decisions_fit_the_norm_undistorted(decisions):
    rows, step = decision_rows(decisions)
    assert longest_square(rows) <= NORM**2
    apart = (rows.astype(int) - rows[0])[:, 1 : 1 + decisions.shape[1]]
    assert (apart == step * (decisions.astype(int) - decisions[0])).all()


def test_rows_are_centred_and_white_whatever_the_units():
    a, b, c = np.random.default_rng(0).normal(size=(3, 5000))
    rows = whiten(design_of(1e300 * a, 1e-300 * (a + 0.1 * b), 1e6 + c), reach=3)[:, 1:]
    assert np.abs(rows.mean(axis=0)).max() < 1
    assert np.cov(rows.T) / rows.var() == pytest.approx(np.eye(3), abs=0.01)


def test_repeated_and_constant_columns_take_no_room():
    a, b = np.random.default_rng(0).random((2, 500))
    rows = whiten(design_of(a, b, a - 2 * b, np.full(500, 7.0)))
    assert rows.any(axis=0).tolist() == [True, True, True, False, False]


def test_sums_of_rows_restore_sums_of_the_design():
    rng = np.random.default_rng(0)
    design = design_of(*rng.random((5, 20_000)))
    members = rng.random(20_000) < design[:, 1]
    rows = whiten(design)
    restored = rows[members].sum(axis=0) @ restoring_matrix(rows, design)
    assert restored == pytest.approx(design[members].sum(axis=0), rel=0.005)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_values_that_are_not_finite_are_refused(value):
    with pytest.raises(InputError, match="not finite"):
        whiten(design_of(np.array([1, 2, value])))
    with pytest.raises(InputError, match="not finite"):
        clip(np.array([[value]]), NORM)
