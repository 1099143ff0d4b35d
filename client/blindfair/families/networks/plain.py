"""A network with real weights, as importers give it, and its integer form.

A ReLU commutes with a positive factor. So each unit's weights are stretched to fill their bits, and
the next layer's are shrunk to match.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from blindfair.encoding import Encoding
from blindfair.errors import InputError
from blindfair.families.base import Inputs
from blindfair.families.networks.architecture import (
    MAX_LAYERS,
    MAX_UNITS,
    MAX_WEIGHTS,
    HiddenLayers,
    Layer,
    NetworkArchitecture,
)
from blindfair.families.networks.model import Floats, Network, activations

_HEADROOM = 1.5  # how far beyond the sample's largest an activation may go before it is clamped
_DAMPING = 0.01  # so that no weight moves far for the sake of an input that hardly varies
_TINY = 1e-30  # weight decay leaves a dead unit with weights that are next to nothing


class Dense(NamedTuple):
    weights: Floats  # of shape (inputs, units)
    biases: Floats


def check_size(widths: Sequence[int]) -> None:
    """`widths` are the number of inputs, and then each hidden layer's number of units."""
    count = sum(
        (inputs + 1) * units for inputs, units in zip(widths, [*widths[1:], 1], strict=True)
    )
    for found, most, what in (
        (len(widths) - 1, MAX_LAYERS, "hidden layers"),
        (max(widths[1:]), MAX_UNITS, "units in one layer"),
        (count, MAX_WEIGHTS, "weights and biases"),
    ):
        if found > most:
            raise InputError(
                f"The network has {found:,} {what}, and at most {most:,} can be certified. "
                "Fit a smaller network, or audit its decisions instead."
            )


def build_network(
    layers: Sequence[Dense],
    encoding: Encoding,
    sample: Inputs,
    *,
    activation_bits: int,
    cutoff: float = 0,
) -> Network:
    """A decision is favourable if the last layer's one output reaches `cutoff`.

    A ReLU follows each of the other `layers`. The first takes `encoding.design` without its
    intercept. `sample` holds rows of `encoding.levels`, and shows how large the activations get.
    """
    units = [len(layer.biases) for layer in layers[:-1]]
    check_size([len(encoding.terms) - 1, *units])
    if not all(np.isfinite(numbers).all() for layer in layers for numbers in layer):
        raise InputError("A weight or a bias of the network is not a finite number. Fit it again.")

    activation_bits = min(activation_bits, encoding.score_bits)  # the first sums have no more

    def architecture(shifts: Sequence[int]) -> NetworkArchitecture:
        hidden = HiddenLayers(activation_bits=activation_bits, units=units, shifts=shifts)
        return NetworkArchitecture(encoding=encoding, network=hidden)

    *hidden, output = architecture([0] * len(units)).layers
    inputs = encoding.features(sample)[:, 1:].astype(np.float64)
    steps = np.full(inputs.shape[1], 0.5**encoding.number_bits)  # what 1 in each input stands for
    shifts, integers = [], []
    for layer, (weights, biases), following in zip(hidden, layers, layers[1:], strict=False):
        real = Dense(weights * steps[:, None], biases)
        shift, factors = _scaling(layer, real, inputs, following, activation_bits)
        # Half a step in the bias makes the shift round to the nearest.
        rounded = _rounded(layer, real, factors, inputs, (1 << shift) >> 1)
        inputs = activations(inputs @ rounded.weights + rounded.biases, shift, activation_bits)
        steps = (1 << shift) / factors
        shifts.append(shift)
        integers.append(rounded)
    real = Dense(layers[-1].weights * steps[:, None], layers[-1].biases - cutoff)
    factors = _largest_factors(output, real)
    integers.append(_rounded(output, real, factors, inputs, 0))
    flat = np.concatenate([part.T.ravel() for layer in integers for part in layer])
    return Network(
        architecture=architecture(shifts),
        weights=tuple(flat.astype(np.int64).tolist()),
        scale=1 / float(factors[0]),
        cutoff=cutoff,
    )


def _largest_factors(layer: Layer, real: Dense) -> Floats:
    """For each unit, the factor that fills its weights' bits, or half the range of its bias."""
    by_weight = np.abs(real.weights).max(axis=0) / ((1 << layer.weight_bits - 1) - 1)
    by_bias = np.abs(real.biases) / (1 << layer.bias_bits - 2)
    return np.asarray(1 / np.maximum(by_weight, by_bias).clip(_TINY))


def _scaling(
    layer: Layer, real: Dense, inputs: Floats, following: Dense, bits: int
) -> tuple[int, Floats]:
    """The layer's shift and each unit's factor, whose rounding disturbs the next layer least."""
    sums, largest = inputs @ real.weights + real.biases, _largest_factors(layer, real)
    peaks = (_HEADROOM * sums.max(axis=0).clip(0) + sums.std(axis=0)).clip(_TINY)
    influence = (sums > 0).mean(axis=0) * (following.weights**2).sum(axis=1)
    from_weights = inputs.var(axis=0).sum()

    def factors(shift: int) -> Floats:
        return np.asarray(np.minimum(largest, (1 << shift + bits) / peaks))

    def variance(shift: int) -> float:
        return float((from_weights + 4**shift) * (influence / factors(shift) ** 2).sum())

    shift = min(range(layer.sum_bits - bits), key=variance)
    return shift, factors(shift)


def _rounded(layer: Layer, real: Dense, factors: Floats, inputs: Floats, offset: int) -> Dense:
    """Later weights, and then the bias, make up for the rounding of earlier ones.

    Source: Frantar, Ashkboos, Hoefler and Alistarh, "GPTQ" (2023).
    """
    exact = real.weights * factors
    covariance = np.atleast_2d(np.cov(inputs, rowvar=False, bias=True))
    covariance += np.diag(_DAMPING * (covariance.diagonal() + covariance.diagonal().mean()) + 1)
    amends = np.linalg.cholesky(np.linalg.inv(covariance)).T
    weights = exact.copy()
    for at, row in enumerate(weights):
        rounded = _clipped(np.rint(row), layer.weight_bits)
        weights[at + 1 :] -= np.outer(amends[at, at + 1 :] / amends[at, at], row - rounded)
        weights[at] = rounded
    biases = np.rint(real.biases * factors + inputs.mean(axis=0) @ (exact - weights)) + offset
    return Dense(weights, _clipped(biases, layer.bias_bits))


def _clipped(numbers: Floats, bits: int) -> Floats:
    return numbers.clip(-(1 << bits - 1), (1 << bits - 1) - 1)
