"""Garbling and evaluating AND gates in three half-blocks and six control bits.

Source: Rosulek and Roy, "Three Halves Make a Whole?" (2021). The names are the paper's.

A label has a left and a right word. An evaluator with labels A and B, of colours i and j, takes

    left  = H(A) ⊕ H(A ⊕ B) ⊕ i·G0 ⊕ (i ⊕ j)·G2 ⊕ R_left(A, B)
    right = H(B) ⊕ H(A ⊕ B) ⊕ j·G1 ⊕ (i ⊕ j)·G2 ⊕ R_right(A, B)

where H is a hash's left word. R XORs some of the four words of A and B, and two control bits say
which. They are r ⊕ i·u ⊕ j·v, where u and v encode which colours mean "true", and r is random.
The evaluator can decrypt only those of its own colours, with the hashes' right words. So they are
uniform to it, and the hashes that it lacks hide G0, G1 and G2.
"""

import numba
import numpy as np
from numpy.typing import NDArray

from blindfair_services.engine.compiling import compile_kernels, compiled
from blindfair_services.engine.kernels import Words

_ZERO, _ONE, _TWO, _THREE, _FOUR = (np.uint64(number) for number in range(5))
_FLAT, _TABLE, _CUBE, _BYTES = "u8[::1]", "u8[:, ::1]", "u8[:, :, ::1]", "u1[::1]"
Word = np.uint64


@numba.njit(inline="always")  # type: ignore[untyped-decorator]
def _mask(word: Word) -> Word:
    """All ones if the lowest bit is set."""
    return _ZERO - (word & _ONE)


@numba.njit(inline="always")  # type: ignore[untyped-decorator]
def _mix(
    i: Word, j: Word, control: Word, al: Word, ar: Word, bl: Word, br: Word
) -> tuple[Word, Word]:
    """R = c1·S1 ⊕ c2·S2 ⊕ R_p, applied to A and B. The colours i and j are masks."""
    c1, c2 = _mask(control), _mask(control >> _ONE)
    left = c1 & (al ^ ar ^ bl) ^ c2 & (al ^ br) ^ ~i & bl
    right = c1 & (al ^ br) ^ c2 & (ar ^ bl ^ br) ^ ~j & ar
    return left, right


@compiled(f"void({_FLAT}, {_FLAT}, {_FLAT}, {_CUBE})")
def hash_inputs(a: Words, b: Words, delta: Words, out: Words) -> None:
    """out[0] holds A, B and A ⊕ B for the labels of "false", and out[1] each of them ⊕ Δ."""
    of_a, of_b, of_both = out[0, 0], out[0, 1], out[0, 2]
    for i in range(len(a)):
        of_a[i], of_b[i], of_both[i] = a[i], b[i], a[i] ^ b[i]
    false, true, dl, dr = out[0].reshape(-1), out[1].reshape(-1), delta[0], delta[1]
    for i in range(len(false)):
        true[i] = false[i] ^ (dr if i & 1 else dl)


@compiled(f"void({_FLAT}, {_FLAT}, {_CUBE}, {_FLAT}, {_BYTES}, {_TABLE})")
def garble(
    a: Words, b: Words, h: Words, delta: Words, controls: NDArray[np.uint8], table: Words
) -> None:
    """Garble gates from their inputs' labels of "false" and the hashes of `hash_inputs`.

    `controls` comes in random. The garbler then evaluates the gates on those labels, which gives
    the outputs' "false".
    """
    dl, dr, ones = delta[0], delta[1], ~_ZERO
    for gate in range(len(controls)):
        left, right = np.uint64(2 * gate), np.uint64(2 * gate + 1)
        pa, pb = _mask(a[left]), _mask(b[left])  # the colours of "false"
        al, ar = a[left] ^ pa & dl, a[right] ^ pa & dr  # the labels of colour 0
        bl, br = b[left] ^ pb & dl, b[right] ^ pb & dr

        u, v = ~pa & _TWO ^ ~pb & _THREE, ~pa & _THREE ^ ~pb & _ONE
        gap_a, gap_b = h[0, 0, right] ^ h[1, 0, right], h[0, 1, right] ^ h[1, 1, right]
        z = np.uint64(controls[gate]) & _THREE  # r, encrypted for the colours 0 and 0
        r = z ^ h[0, 0, right] ^ pa & gap_a ^ h[0, 1, right] ^ pb & gap_b

        # What R adds in three cases, less Δ in the one whose output is true. The fourth follows.
        left00, right00 = _mix(_ZERO, _ZERO, r, al, ar, bl, br)
        left01, _ = _mix(_ZERO, ones, r ^ v, al, ar, bl ^ dl, br ^ dr)
        left11, right11 = _mix(ones, ones, r ^ u ^ v, al ^ dl, ar ^ dr, bl ^ dl, br ^ dr)
        left00, right00 = left00 ^ pa & pb & dl, right00 ^ pa & pb & dr
        left01 ^= pa & ~pb & dl
        left11, right11 = left11 ^ ~pa & ~pb & dl, right11 ^ ~pa & ~pb & dr

        g0 = h[0, 0, left] ^ h[1, 0, left] ^ left00 ^ left11
        g1 = h[0, 1, left] ^ h[1, 1, left] ^ right00 ^ right11
        g2 = h[0, 2, left] ^ h[1, 2, left] ^ left00 ^ left01
        table[0, gate], table[1, gate], table[2, gate] = g0, g1, g2
        controls[gate] = z | ((u ^ gap_a) & _THREE) << _TWO | ((v ^ gap_b) & _THREE) << _FOUR


@compiled(f"void({_FLAT}, {_FLAT}, {_TABLE}, {_BYTES}, {_TABLE}, {_FLAT})")
def evaluate(
    a: Words, b: Words, h: Words, controls: NDArray[np.uint8], table: Words, out: Words
) -> None:
    """Evaluate gates from the active labels, and the hashes of A, B and A ⊕ B."""
    for gate in range(len(controls)):
        left, right = np.uint64(2 * gate), np.uint64(2 * gate + 1)
        i, j, z = _mask(a[left]), _mask(b[left]), np.uint64(controls[gate])
        control = z ^ i & z >> _TWO ^ j & z >> _FOUR ^ h[0, right] ^ h[1, right]
        mixed_left, mixed_right = _mix(i, j, control, a[left], a[right], b[left], b[right])
        both = h[2, left] ^ (i ^ j) & table[2, gate]
        out[left] = h[0, left] ^ i & table[0, gate] ^ both ^ mixed_left
        out[right] = h[1, left] ^ j & table[1, gate] ^ both ^ mixed_right


compile_kernels(__name__)
