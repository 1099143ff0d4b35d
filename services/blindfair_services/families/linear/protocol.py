"""Shares of a linear model's scores: a product of the levels, keyed by the weights' digits."""

from collections.abc import Sequence

import numpy as np

from blindfair.crypto.commitment import Opening
from blindfair.encoding import Encoding
from blindfair.families.base import Inputs
from blindfair.families.linear.architecture import LinearArchitecture
from blindfair.families.linear.model import Linear
from blindfair_services.engine import digit_product
from blindfair_services.engine.arithmetic import to_bits
from blindfair_services.engine.garbling import Evaluator, Garbler
from blindfair_services.engine.kernels import Words
from blindfair_services.engine.products import NARROW
from blindfair_services.engine.ring import Shares
from blindfair_services.families.link import LinkProver, LinkVerifier
from blindfair_services.families.scores import FoldedLevels, ScoreProver, ScoreVerifier

_CHUNK_LEVELS = 1 << 21
_ROWS_AHEAD = 16384  # enough traffic to fill a long link; under 10 MB of it is the modeler's


def chunk_rows(encoding: Encoding) -> int:
    return min(FoldedLevels.MOST_ROWS, _CHUNK_LEVELS // len(encoding.terms))


class LinearProver(ScoreProver):
    def __init__(self, evaluator: Evaluator, model: LinearArchitecture, opening: Opening) -> None:
        encoding, width = model.encoding, model.score_bits
        self.chunk_rows, self.rows_ahead = chunk_rows(encoding), _ROWS_AHEAD
        values = np.array(Linear(architecture=model, weights=opening.weights).weights, np.int64)
        weights = evaluator.evaluator_input(to_bits(values, encoding.weight_bits))
        super().__init__(evaluator, LinkProver(evaluator, weights, opening), weights, width)
        shifts = [term.shift for term in encoding.terms]
        self._product = digit_product.Receiver(evaluator, weights, values, shifts, width)

    def score_shares(self, rows: int) -> Shares:
        return self._product.multiply(rows)


class LinearVerifier(ScoreVerifier):
    def __init__(
        self,
        garbler: Garbler,
        model: LinearArchitecture,
        commitments: Sequence[bytes],
        levels: Inputs,
    ) -> None:
        encoding, width = model.encoding, model.score_bits
        self.chunk_rows, self.rows_ahead = chunk_rows(encoding), _ROWS_AHEAD
        weights = garbler.evaluator_input(np.zeros((encoding.weight_bits, len(encoding.terms))))
        link = LinkVerifier(garbler, weights, commitments, signed=True)
        super().__init__(garbler, link, weights, width)
        shifts = [term.shift for term in encoding.terms]
        self._levels, self._folded = levels, FoldedLevels(NARROW, shifts)
        self._product = digit_product.Sender(garbler, weights, shifts, width)

    def score_shares(self, rows: slice, rho: Words) -> Shares:
        self._folded.add(self._levels[rows], rho)
        return self._product.multiply(self._levels[rows])

    def folded(self) -> Words:
        return self._folded.total()
