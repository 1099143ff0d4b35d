"""Shares of a neural network's scores. Every weight, bias and activation stays secret.

Source   Linear layers on additive shares and ReLUs in garbled circuits, as in Mohassel and Zhang,
         "SecureML" (2017). Each layer is checked against a client that deviates, as in Chandran,
         Gupta, Obbattu and Shah, "SIMC" (2022), but here the party that deviates has the weights.
Inputs   Both: the layers' widths, the bit widths, the shifts and the commitments.
         Modeler: the committed bits, which hold the weights and the biases.
         Regulator: each row's levels.
Outputs  Shares of each row's score, and evidence for the equality test. Neither side learns
         anything: what the modeler receives is masked, and it sends only transfers.

For each layer in turn:

1. A product keyed by the weights' digits gives shares of weights·inputs, for the regulator's part
   of the inputs. The modeler multiplies its own part by the weights, and adds the biases.
2. The modeler feeds its shares in by OT, and an adder puts each sum on wires. Nothing so far makes
   it feed in the true ones. The circuit shifts and clamps the sum.
3. An activation's wires key two products: with 1, for shares of the next layer's inputs, and with
   the row's secret random ρ modulo the prime.
4. After the last row, each unit has its own check:
   Σ ρ·sum = Σ weight·(Σ ρ·input) + bias·Σ ρ. The output's is that of scores.py. Added up, errors
   in two units could cancel, so the evidence is a digest of all. No term of it is ever opened: with
   Σ ρ, the modeler could move a bias unseen.

A wrong sum leaves Σ ρ·error in its unit's check, which the modeler cannot guess. Any committed bits
describe some network whose sums fit their widths, so whether the checks pass never depends on the
rows.
"""

import hashlib
from collections.abc import Iterable, Sequence

import numpy as np

from blindfair.crypto.commitment import Opening
from blindfair.families.base import Inputs, unpack
from blindfair.families.networks.architecture import NetworkArchitecture
from blindfair.families.networks.model import Network, split_bits
from blindfair.families.public import PACKED_BITS
from blindfair_services.engine import digit_product
from blindfair_services.engine.arithmetic import resize
from blindfair_services.engine.garbling import Evaluator, Garbler, Party
from blindfair_services.engine.kernels import Words
from blindfair_services.engine.products import NARROW
from blindfair_services.engine.ring import Shares
from blindfair_services.engine.wires import Wires, concatenate
from blindfair_services.families.link import LinkProver, LinkVerifier
from blindfair_services.families.networks.hidden_layer import HiddenLayer, Residues, by_unit
from blindfair_services.families.scores import Evidence, FoldedLevels, ScoreProver, ScoreVerifier

_CHUNK_ROWS = 1024
_LAYER_WIRES = 5 << 19  # a wider layer takes fewer rows at once

LayerWires = tuple[Wires, Wires]  # the weights and the biases


def chunk_rows(model: NetworkArchitecture) -> int:
    widest = max(layer.units * layer.sum_bits for layer in model.layers)
    return min(_CHUNK_ROWS, _LAYER_WIRES // widest)


class NetworkProver(ScoreProver):
    rows_ahead = 1  # `begin` talks both ways, so no other chunk may be under way

    def __init__(self, evaluator: Evaluator, model: NetworkArchitecture, opening: Opening) -> None:
        self.chunk_rows = chunk_rows(model)
        committed = evaluator.evaluator_input(unpack(opening.weights))
        link = LinkProver(evaluator, committed.swapaxes(0, 1), opening)
        self._wires, self._hidden = _split(model, committed), _hidden_layers(evaluator, model)
        super().__init__(evaluator, link, _as_one_row(*self._wires[-1]), model.score_bits)

        self._parameters = Network.from_committed(model, opening.weights).parameters
        hasher = evaluator.new_hasher()
        self._products = [
            [
                digit_product.Receiver(
                    evaluator, wires[:, unit], own, layer.input_shifts, layer.sum_bits, hasher
                )
                for unit, own in enumerate(weights)
            ]
            for layer, (wires, _), (weights, _) in zip(
                model.layers, self._wires, self._parameters, strict=True
            )
        ]

    def score_shares(self, rows: int) -> Shares:
        sums = self._sums(0, rows)
        for index, layer in enumerate(self._hidden, 1):
            inputs = layer.activate(sums, None)
            sums = self._parameters[index][0].astype(np.uint64) @ inputs + self._sums(index, rows)
        return np.asarray(sums[0])

    def checks(self) -> Evidence:
        own_parts = (
            [0]
            + [  # the first layer's inputs are the regulator's alone
                weights.astype(object) @ layer.folded_activations
                for layer, (weights, _) in zip(self._hidden, self._parameters[1:], strict=True)
            ]
        )
        self._share -= int(np.sum(own_parts.pop()))
        differences = [
            layer.folded_sums - _expected(self._evaluator, wires, None, None) - own
            for layer, wires, own in zip(self._hidden, self._wires[:-1], own_parts, strict=True)
        ]
        return super().checks()._replace(intermediate=_digest(differences))

    def _sums(self, index: int, rows: int) -> Shares:
        """Of the biases, and of the weights times the regulator's part of the inputs."""
        shares = np.array([product.multiply(rows) for product in self._products[index]])
        return np.asarray(shares + self._parameters[index][1].astype(np.uint64)[:, None])


class NetworkVerifier(ScoreVerifier):
    rows_ahead = 1

    def __init__(
        self,
        garbler: Garbler,
        model: NetworkArchitecture,
        commitments: Sequence[bytes],
        levels: Inputs,
    ) -> None:
        self.chunk_rows = chunk_rows(model)
        committed = garbler.evaluator_input(np.zeros((len(commitments), PACKED_BITS), bool))
        link = LinkVerifier(garbler, committed.swapaxes(0, 1), commitments, signed=False)
        self._wires, self._hidden = _split(model, committed), _hidden_layers(garbler, model)
        super().__init__(garbler, link, _as_one_row(*self._wires[-1]), model.score_bits)

        self._levels = levels
        self._folded = FoldedLevels(NARROW, [0, *model.layers[0].input_shifts])
        hasher = garbler.new_hasher()
        self._products = [
            [
                digit_product.Sender(
                    garbler, wires[:, unit], layer.input_shifts, layer.sum_bits, hasher
                )
                for unit in range(layer.units)
            ]
            for layer, (wires, _) in zip(model.layers, self._wires, strict=True)
        ]

    def score_shares(self, rows: slice, rho: Words) -> Shares:
        self._folded.add(self._levels[rows], rho)
        sums = self._sums(0, self._levels[rows, 1:].T.astype(np.uint64, order="C"))
        for index, layer in enumerate(self._hidden, 1):
            sums = self._sums(index, layer.activate(sums, rho))
        return np.asarray(sums[0])

    def folded(self) -> Words:
        rho_sum, inputs = self._folded_inputs()
        return np.concatenate([inputs[-1], rho_sum])

    def checks(self) -> Evidence:
        rho_sum, inputs = self._folded_inputs()
        differences = [
            _expected(self._garbler, wires, folded, rho_sum) - layer.folded_sums
            for layer, wires, folded in zip(self._hidden, self._wires, inputs, strict=False)
        ]
        return super().checks()._replace(intermediate=_digest(differences))

    def _sums(self, index: int, inputs: Shares) -> Shares:
        return np.array([product.multiply(inputs.T) for product in self._products[index]])

    def _folded_inputs(self) -> tuple[Words, list[Words]]:
        """Σ ρ, as the intercept's level is always 1; and our part of each layer's Σ ρ·input."""
        rho_sum, levels = np.split(self._folded.total(), [1])
        later = (layer.folded_activations % NARROW.prime for layer in self._hidden)
        return rho_sum, [levels, *(folded.astype(np.uint64) for folded in later)]


def _split(model: NetworkArchitecture, committed: Wires) -> list[LayerWires]:
    party, layers = committed.party, split_bits(model, committed.labels)
    return [(Wires(party, weights), Wires(party, biases)) for weights, biases in layers]


def _hidden_layers(party: Party, model: NetworkArchitecture) -> list[HiddenLayer]:
    hidden, layers = model.network, model.layers
    return [
        HiddenLayer(party, layer, shift, hidden.activation_bits, following.sum_bits)
        for layer, shift, following in zip(layers[:-1], hidden.shifts, layers[1:], strict=True)
    ]


def _as_one_row(weights: Wires, bias: Wires) -> Wires:
    """The output's weights and then its bias, at one width."""
    return concatenate([resize(weights[:, 0], len(bias), signed=True), bias], axis=1)


def _expected(
    party: Party, wires: LayerWires, folded_inputs: Words | None, rho_sum: Words | None
) -> Residues:
    """Shares of Σ weight·(Σ ρ·input) + bias·Σ ρ, for the regulator's part of the inputs."""
    weights, biases = wires
    weighted = by_unit(party, weights, folded_inputs, signed=True)
    weighted += by_unit(party, biases[..., None], rho_sum, signed=True)
    return weighted


def _digest(differences: Iterable[Residues]) -> bytes:
    residues = (NARROW.residue(unit) for layer in differences for unit in layer)
    return hashlib.sha256(b"".join(residues)).digest()
