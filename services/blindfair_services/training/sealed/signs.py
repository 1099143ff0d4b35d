"""The signs that the modeler puts into sealed training's sum.

Each kind comes with a matrix that turns a group's sum of signs into its sum of the design's rows.
"""

import numpy as np
from numpy.typing import NDArray

from blindfair.encoding import Encoding
from blindfair.logistic import Design
from blindfair_services.training import instruments
from blindfair_services.training.instruments import Floats, Instruments, Whitener
from blindfair_services.training.signed_sums import Signs
from blindfair_services.training.tall import BitTable, blocks


def columns_for(encoding: Encoding, *, noisy: bool) -> int:
    if noisy:
        return instruments.count_for(len(encoding.terms))
    return sum(term.bits for term in encoding.terms)


def exact(encoding: Encoding, levels: NDArray[np.uint16]) -> tuple[Signs, Floats]:
    """One sign for each bit of each level. The first is the intercept's, and is always +1."""
    places = [(at, bit) for at, term in enumerate(encoding.terms) for bit in range(term.bits)]
    terms, bits = np.array(places).T
    signs = BitTable(len(levels), len(places))
    for block in blocks(signs):
        signs[block] = (levels[block].take(terms, axis=1) & (1 << bits).astype(np.uint16)) > 0
    restoring = np.zeros((len(places), len(encoding.terms)))
    for column, (at, bit) in enumerate(places):
        worth = 2.0 ** (bit + encoding.terms[at].shift - encoding.number_bits)
        restoring[column, at] += worth / 2  # a bit is (sign + 1) / 2
        restoring[0, at] += worth / 2
    return signs, restoring


def instrumental(design: Design, scores: Floats, variance: float) -> tuple[Signs, Floats]:
    """Signs from instrumental variables, for sums whose noise has this variance."""
    whitener = Whitener(design)
    chosen = Instruments(design, whitener, scores, design.shape[1])
    unwhiten = np.vstack([whitener.mean, whitener.axes.T @ whitener.covariance])
    return chosen.signs, chosen.reading(variance).matrix @ unwhiten
