"""The scores of a linear model, with the link check and the product check."""

import numpy as np
from numpy.typing import NDArray

from blindfair.crypto.commitment import Opening
from blindfair.encoding import Encoding
from blindfair_services.engine.arithmetic import to_bits
from blindfair_services.engine.garbling import Evaluator, Garbler
from blindfair_services.protocols.certification import link, scores

_CHUNK_LEVELS = 1 << 21


def chunk_rows(encoding: Encoding) -> int:
    return _CHUNK_LEVELS // len(encoding.terms)


class Modeler(scores.Modeler):
    def __init__(self, evaluator: Evaluator, encoding: Encoding, opening: Opening) -> None:
        values = np.array(opening.weights, np.int64)
        weights = evaluator.evaluator_input(to_bits(values, encoding.weight_bits))
        self._linked = link.Modeler(evaluator, weights, opening)
        super().__init__(evaluator, weights, values, encoding)

    def evidence(self) -> bytes:
        self.prove()
        self._linked.prove()
        return b""


class Regulator(scores.Regulator):
    def __init__(
        self,
        garbler: Garbler,
        encoding: Encoding,
        commitments: tuple[bytes, ...],
        levels: NDArray[np.uint16],
    ) -> None:
        weights = garbler.evaluator_input(np.zeros((encoding.weight_bits, len(encoding.terms))))
        self._linked = link.Regulator(garbler, weights, commitments)
        super().__init__(garbler, weights, levels, encoding)

    def evidence(self) -> bytes:
        self.verify()
        self._linked.verify()
        return b""
