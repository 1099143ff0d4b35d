import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blindfair_services.engine import arithmetic as circuits
from tests.engine.clear import Clear, value

quick = settings(max_examples=40, deadline=None, derandomize=True, database=None)
clear = Clear()


def every_pair(x_bits, y_bits, signed):
    ranges = (np.arange(1 << bits) - (signed << bits - 1) for bits in (x_bits, y_bits))
    x, y = (grid.ravel() for grid in np.meshgrid(*ranges))
    return x, y, clear.numbers(x, x_bits), clear.numbers(y, y_bits)


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("bits", [1, 2, 5])
def test_adders_and_comparisons_on_every_pair(bits, signed):
    x, y, a, b = every_pair(bits, bits, signed)
    assert value(circuits.add(a, b)) == ((x + y) % 2**bits).tolist()
    assert value(circuits.subtract(a, b)) == ((x - y) % 2**bits).tolist()
    smaller = circuits.less(a, b, signed=signed)
    assert (smaller.colours == (x < y)).all()
    assert value(circuits.select(smaller, a, b), signed) == np.minimum(x, y).tolist()
    assert value(circuits.negate_if(smaller, a)) == (np.where(x < y, -x, x) % 2**bits).tolist()
    assert value(circuits.resize(a, 9, signed=signed), signed) == x.tolist()
    assert (circuits.any_of(a).colours == (x != 0)).all()


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize(
    ("x_bits", "y_bits", "width"), [(1, 1, 2), (3, 5, 8), (4, 4, 5), (2, 3, 9)]
)
def test_products_of_every_pair(x_bits, y_bits, width, signed):
    x, y, a, b = every_pair(x_bits, y_bits, signed)
    assert value(circuits.multiply(a, b, width, signed=signed)) == (x * y % 2**width).tolist()


@quick
@given(st.lists(st.integers(-128, 127), max_size=40), st.integers(1, 20))
def test_totals(values, width):
    wires = clear.numbers(values, 8)
    assert value(circuits.add_up(wires, width, signed=True)) == sum(values) % 2**width
    assert value(circuits.add_up(wires, width)) == sum(v % 256 for v in values) % 2**width


@quick
@given(st.integers(0, 2**70 - 1), st.integers(-(2**30), 2**30), st.integers(1, 110))
def test_public_factors(x, factor, width):
    assert value(circuits.times(circuits.number(clear, x, 70), factor, width)) == (
        x * factor % 2**width
    )


def test_a_constant_broadcasts_against_many_numbers():
    many, five = clear.numbers([[1, 5], [9, 4]], 4), circuits.number(clear, 5, 4, axes=2)
    assert value(circuits.add(five, many)) == [[6, 10], [14, 9]]
    assert circuits.less(many, five).colours.tolist() == [[1, 0], [0, 1]]
    assert value(circuits.multiply(five, many, 8)) == [[5, 25], [45, 20]]


@pytest.mark.parametrize("width", [3, 13, 64])
def test_bits_round_trip(width):
    values = np.array([[-(2 ** (width - 1)), -1, 3], [0, 2 ** (width - 1) - 1, 2]]).T
    bits = circuits.to_bits(values, width)
    assert (bits == clear.numbers(values, width).colours).all()
    assert (circuits.from_bits(bits, signed=True) == values).all()


def test_a_circuit_cannot_branch_on_a_wire():
    with pytest.raises(TypeError):
        bool(clear.constant(1))
