"""The fixed-point runtime against integer and floating-point arithmetic in the clear."""

import numpy as np
import pytest
from scipy.special import expit

from benchmarks.pair import run_pair
from blindfair_services.engine.arithmetic import from_bits, to_bits
from blindfair_services.engine.blocks import BLOCK, from_bytes
from blindfair_services.engine.garbling import Evaluator, Garbler
from blindfair_services.engine.wires import Backend, Wires
from blindfair_services.training.sealed.descent import climb, stair_edges
from blindfair_services.training.sealed.fixed_point import (
    Format,
    Private,
    Shared,
    combine,
    inverse,
    truncate,
)

FORM, DROP = Format(3, 8), 22
TOP = 2 ** (FORM.bits - 1)


class Sliced(Backend):
    """Clear bits, 128 to a label, so that millions of circuits run in a moment."""

    def __init__(self):
        super().__init__(from_bytes(b"\xff" * 16))

    def conjoin(self, a, b):
        return a & b

    def numbers(self, values, width):
        return Wires(self, np.packbits(to_bits(values, width), axis=1).view(BLOCK))


def split(values, rng):
    ours = rng.integers(0, 2**64, np.shape(values), np.uint64)
    return ours, np.asarray(values, np.int64).view(np.uint64) - ours


def run(program, *arrays, fraction=8 + DROP, bound=16):
    """Share the arrays, run one program on both sides, and open the `Fixed` that it returns."""
    rng = np.random.default_rng(0)
    shares = [split(np.rint(np.atleast_2d(array) * 2**fraction), rng) for array in arrays]

    def side(party, index):
        result = program(*(Shared(party, pair[index], fraction, bound) for pair in shares))
        return party.reveal_to_garbler(result.wires), result.fraction

    (bits, places), _ = run_pair(lambda r: side(Garbler(r), 0), lambda r: side(Evaluator(r), 1))
    return from_bits(bits, signed=True) / 2**places


def near_the_limits(count, rng):
    """Within 64 units of either end of the format, on both sides of it."""
    ends = rng.choice([-TOP << DROP, TOP << DROP], count)
    return ends + rng.integers(-64 << DROP, 64 << DROP, count)


def errors_of(results, values):
    """Check that nothing wrapped, and return the errors where nothing could saturate."""
    exact = values / 2**DROP
    assert np.abs(results - exact.clip(-TOP, TOP - 1)).max() < 2
    return (results - exact)[np.abs(exact) < TOP - 3]


def test_ten_million_truncations_near_the_limit_neither_wrap_nor_drift():
    rng, clear, width = np.random.default_rng(0), Sliced(), FORM.bits + 1
    errors = []
    for _ in range(80):
        values = near_the_limits(128_000, rng)
        a, b = (clear.numbers(truncate(share, DROP), width) for share in split(values, rng))
        bits = np.unpackbits(combine(a, b, FORM.bits).labels.view(np.uint8), axis=1)
        errors.append(errors_of(from_bits(bits, signed=True), values).mean())
    assert abs(np.mean(errors)) < 0.002  # 7 standard errors; plain flooring gives −1


def test_garbled_truncations_agree():
    values = near_the_limits(40_000, np.random.default_rng(1))
    results = run(lambda x: x.fix(FORM), values / 2 ** (8 + DROP))[0] * 2**FORM.fraction
    assert abs(errors_of(results, values).mean()) < 0.03


@pytest.mark.parametrize("count", [1, 8, 9])  # either side of the change of adder
def test_values_at_their_bound_saturate(count):
    values = np.resize([4096, -4096, 4095.999, 8, -8.01, 0, -1, 7.5], count)
    result = run(lambda x: x.fix(FORM), values, bound=4096)[0]
    assert result == pytest.approx(values.clip(-8, 8 - 2**-8), abs=2**-7)


def test_a_value_that_could_outgrow_its_ring_is_refused():
    with pytest.raises(OverflowError):
        run(lambda x: (x * 2**30).fix(FORM), [1.0])


@pytest.mark.parametrize("inner", [3, 400])  # either side of the change of product
def test_products_match_numpy(inner):
    rng, fine = np.random.default_rng(2), Format(1, 20)
    a, b, own = (rng.uniform(-1, 1, shape) for shape in [(2, inner), (inner, 5), (inner, 5)])

    def program(a, b):
        a = a.fix(fine)
        return (a @ b.fix(fine) - a @ Private.of(a.party, own, 20, inner) * 0.5).fix(Format(9, 16))

    assert run(program, a, b) == pytest.approx(a @ b - a @ own / 2, abs=2e-4)


def test_a_private_matrix_cannot_exceed_its_public_bound():
    def program(x):
        huge = Private.of(x.party, [[1e30, 0.5], [1e30, 0.25]], 16, 4)
        return (x.fix(FORM) @ huge).fix(Format(8, 8))

    assert run(program, [7, 7])[0] == pytest.approx([28, 5.25], abs=0.02)


def test_the_inverse_of_nearly_dependent_rows():
    rows = np.random.default_rng(3).normal(size=(5, 3))
    matrix = rows @ rows.T + 2**-10 * np.eye(5)
    result = run(lambda m: inverse(m.fix(Format(6, 22)), 2**-10, 64, 14, 0.02), matrix)
    assert np.linalg.eigvals(matrix @ result) == pytest.approx(np.ones(5), abs=0.03)


@pytest.mark.parametrize("bits", [3, 5])
def test_the_mean_of_the_staircase_is_the_sigmoid(bits):
    logits, repeats, stairs = np.array([-12, -4, -1.3, 0, 0.4, 2.5, 12]), 1000, 2**bits - 1
    form = Format(3, bits + 1)
    edges = stair_edges(np.tile((np.arange(repeats) + 0.5) / repeats, len(logits)), stairs, form)
    heights = run(lambda x: climb(x.fix(form), edges), logits.repeat(repeats)) + 2 ** (bits - 1)
    assert heights.reshape(-1, repeats).mean(axis=1) / stairs == pytest.approx(
        expit(logits), abs=0.006
    )


def test_shortening_a_number_does_not_move_it_on_average():
    values = np.arange(-256, 256) / 2**8
    found = run(lambda shared: shared.fix(FORM).shortened(3), values, fraction=8)[0]
    assert np.abs(found - values).max() <= 2**-3
    assert abs(np.mean(found - values)) <= 2**-8
