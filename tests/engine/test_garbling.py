import numpy as np
import pytest
from scipy import stats

from benchmarks.pair import run_pair
from blindfair.crypto import curve
from blindfair.errors import CheckFailedError
from blindfair_services.engine import and_gates, arithmetic, digit_product, products, ring
from blindfair_services.engine.garbling import Evaluator, Garbler

rng = np.random.default_rng(1)


def both(circuit):
    """Run circuit(party, is_garbler) at both ends; the garbler's result comes first."""
    return run_pair(
        lambda run: circuit(Garbler(run), True), lambda run: circuit(Evaluator(run), False)
    )


@pytest.mark.parametrize("shape", [(), (0,), (3, 5), (9001,)])
def test_gates_and_outputs(shape):
    x, y, z = rng.integers(0, 2, (3, *shape), dtype=np.uint8)

    def circuit(party, garbles):
        a, b = party.garbler_input(x * garbles), party.evaluator_input(y * (not garbles))
        out = (
            (a & b)
            ^ (~b | party.shared_input(x if garbles else z))
            ^ (a.broadcast_to(*shape) & a)
            ^ (b & ~b)
        )
        return party.reveal_to_garbler(out)

    at_garbler, _ = both(circuit)
    expected = (x & y) ^ ((1 - y) | (x ^ z)) ^ x
    assert np.array_equal(at_garbler, expected)


def test_an_output_label_cannot_be_flipped():
    def circuit(party, garbles):
        wires = party.evaluator_input([0, 1])
        if not garbles:
            wires.labels.view(np.uint8)[0] ^= 1
        party.reveal_to_garbler(wires)

    with pytest.raises(CheckFailedError, match="verdict"):
        both(circuit)


def test_shares_to_wires_and_back_at_every_width():
    cases = [
        (width, signed, rng.integers(0, 2**64, (2, *shape), np.uint64), rng.integers(-99, 99, size))
        for width in (1, 8, 13, 24, 32, 33, 48, 56, 64)
        for signed, shape, size in [(True, (2, 7), (7, 3)), (False, (1,), (1, 90))]
    ]
    cases.append((32, True, rng.integers(0, 99, (2, 3000), np.uint64), np.ones((3000, 33), int)))
    cases.append((32, True, np.zeros((2, 0), np.uint64), np.ones((0, 3), int)))

    def circuit(party, garbles):
        return [
            products.product(
                party,
                arithmetic.from_shares(party, shares[int(garbles)], 11),
                matrix if garbles else matrix.shape[1],
                width,
                signed=signed,
            )
            for width, signed, shares, matrix in cases
        ]

    for (width, signed, shares, matrix), mine, theirs in zip(cases, *both(circuit), strict=True):
        numbers = (shares[0] + shares[1]).astype(object) % 2048
        numbers -= 2048 * (signed & (numbers >= 1024))
        expected = numbers @ matrix.astype(object) % 2**width
        assert ring.reduce(mine + theirs, width).tolist() == expected.tolist()


def test_products_modulo_primes():
    prime = products.NARROW.prime
    numbers = np.append(rng.integers(-(2**39), 2**39, 300), [-(2**39), 2**39 - 1])
    factors = np.append(rng.integers(0, prime, 300, np.uint64), np.full(2, prime - 1, np.uint64))
    wide = [curve.random_scalar() for _ in numbers]

    def circuit(party, garbles):
        wires = party.evaluator_input(arithmetic.to_bits(numbers, 40))
        return (
            products.product_modulo_prime(party, wires, factors if garbles else None),
            products.product_modulo(party, wires[0], wide if garbles else None, curve.ORDER),
        )

    (small, large), (other_small, other_large) = both(circuit)
    assert (small + other_small - numbers.astype(object) @ factors.astype(object)) % prime == 0
    assert (large + other_large - (numbers % 2).astype(object) @ wide) % curve.ORDER == 0


@pytest.mark.parametrize(("bits", "width"), [(2, 5), (12, 24), (13, 33), (16, 40), (16, 9)])
def test_digit_products(bits, width):
    limit, shifts = 1 << bits - 1, [0, 3, 3, 0, 8, 1]
    values = np.append(rng.integers(-limit, limit, 3), [-limit, limit - 1, 0])
    matrices = [rng.integers(0, 2**16, (rows, 6), np.uint16) for rows in (1, 5001)]

    def circuit(party, garbles):
        wires = party.evaluator_input(arithmetic.to_bits(values, bits))
        if garbles:
            return list(map(digit_product.Sender(party, wires, shifts, width).multiply, matrices))
        receiver = digit_product.Receiver(party, wires, values, shifts, width)
        return [receiver.multiply(len(matrix)) for matrix in matrices]

    for matrix, mine, theirs in zip(matrices, *both(circuit), strict=True):
        assert (ring.reduce(mine + theirs, width) == matrix @ (values << shifts) % 2**width).all()


def test_a_gates_control_bits_say_nothing_about_its_values():
    """What the evaluator decrypts, and all else that it sees of them, is uniform in every case."""
    gates = 1 << 14
    for x, y in np.ndindex(2, 2):
        seen = []

        def circuit(party, garbles, x=x, y=y, seen=seen):
            a, b = party.evaluator_input(np.tile([[x], [y]], gates))
            if not garbles:
                party._gates = recording(party, seen)
            return party.reveal_to_garbler(a & b)

        assert (both(circuit)[0] == x & y).all()
        counts = np.bincount(np.concatenate(seen), minlength=1 << 10)
        assert stats.chisquare(counts).pvalue > 1e-9


def recording(evaluator, seen):
    """Evaluates gates, and notes each one's control byte, two colours and two decrypted bits."""

    def gates(a, b, out):
        h = evaluator.pads(np.concatenate([a, b, a ^ b])).reshape(3, -1)
        message = evaluator.channel.receive_array("gates", (25 * len(a) // 2,), np.uint8)
        table, controls = message[: 12 * len(a)].view(np.uint64), message[12 * len(a) :]
        and_gates.evaluate(a, b, h, controls, table.reshape(3, -1), out)
        i, j, z = a[::2] & 1, b[::2] & 1, controls.astype(np.uint64)
        decrypted = (z ^ i * (z >> 2) ^ j * (z >> 4) ^ h[0, 1::2] ^ h[1, 1::2]) & 3
        seen.append((z | i << 6 | j << 7 | decrypted << 8).astype(int))

    return gates
