"""A neural network behind any steps, as one whose first layer reads the table's own columns.

The columns are encoded as for a linear model. Each feature is then a linear function of one
column's terms, and those functions are folded into the first layer.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from blindfair.encoding import Column, Encoding
from blindfair.encoding.profiling import profiled, sample_places
from blindfair.errors import InputError
from blindfair.families.base import Family
from blindfair.families.networks.plain import Dense, build_network
from blindfair.importers.additive import Effects, Reach
from blindfair.importers.forest import Floats
from blindfair.importers.learner import SourceNetwork
from blindfair.importers.probe import Probe
from blindfair.importers.readings import Categories, Numbers
from blindfair.importers.source import Cutoff, SourceModel

# The bits of a weight, of a number and of an activation. Each form sends more than the one before.
_FORMS: tuple[tuple[int, int, int, Reach], ...] = (
    (12, 15, 14, "wide"),
    (14, 15, 14, "wide"),
    (16, 16, 16, "wide"),
    (16, 16, 16, "table"),
    (16, 16, 16, "bulk"),
)
_UNSEEN = "\1unseen"
_LEVELS = 9  # at which a number's straight line is measured


def candidates(
    source: SourceModel,
    network: SourceNetwork,
    probe: Probe,
    table: pl.DataFrame,
    cutoff: Cutoff,
    weight_bits: int | None,
    number_bits: int | None,
) -> Iterator[Family]:
    """Integer forms of the network, the cheapest and the safest on fresh rows first."""
    first, *middle, last = network.layers
    sign = 1 if source.second_is_favourable else -1
    # In a random sum no feature cancels another, so its encoding serves every unit.
    effects = Effects.of(probe, np.random.default_rng(0).uniform(1, 2, len(first.weights)))
    if not effects.varying:
        raise InputError("The network reads no column of the table that varies. Fit it again.")
    room = effects.most_number_bits
    forms = (
        (weight_bits or weight, number_bits or min(number, room), activation, reach)
        for weight, number, activation, reach in _FORMS
    )
    for weight, number, activation, reach in dict.fromkeys(forms):
        columns = profiled([part.column for part in effects.parts(number, reach)], table)
        encoding = Encoding(weight_bits=weight, number_bits=number, columns=columns)
        folded = _folded(first, encoding, effects, probe)
        rows = sample_places(table.height, max(len(encoding.terms), len(first.biases)))
        yield build_network(
            [folded, *middle, Dense(sign * last.weights, sign * last.biases)],
            encoding,
            encoding.levels(table[rows]),
            activation_bits=activation,
            cutoff=cutoff.score,
        )


def _folded(first: Dense, encoding: Encoding, effects: Effects, probe: Probe) -> Dense:
    """The first layer over the encoding's terms."""
    at_zero, weights = probe.first_row.copy(), []
    for name, column in zip(effects.varying, encoding.columns, strict=True):
        texts, features = _examples(column, effects.readings[name], probe)
        bits = encoding.number_bits
        places = [2.0 ** (term.shift - bits) for term in column.terms(bits)]
        design = np.array([column.encode(text) for text in texts]) * places
        fitted = np.linalg.lstsq(np.insert(design, 0, 1, axis=1), features)[0]
        at_zero[probe.own[name]] = fitted[0]
        weights.append(fitted[1:] @ first.weights[probe.own[name]])
    return Dense(np.concatenate(weights), first.biases + at_zero @ first.weights)


def _examples(
    column: Column, reading: Categories | Numbers, probe: Probe
) -> tuple[list[str], Floats]:
    """Cells that set each of the column's terms, and the features that the steps make of them."""
    if isinstance(reading, Categories):
        return [*reading.features, _UNSEEN], np.array([*reading.features.values(), reading.unseen])
    apart = {str(code): features for code, features in reading.codes.items()}
    if column.kind == "number":
        levels = np.unique(np.linspace(0, column.steps, _LEVELS).round())
        numbers = column.low + levels / column.density
    else:
        assert column.kind == "bins"
        cuts = np.array(column.cuts)
        numbers = np.concatenate([reading.grid[[0, -1]], cuts[1:] / 2 + cuts[:-1] / 2])
    if column.kind == "bins" or column.blank_term:
        apart[""] = reading.blank
    numbers = reading.off_codes(numbers)
    features = probe.respond({reading.name: numbers})[reading.name]
    return [*map(repr, numbers.tolist()), *apart], np.array([*features, *apart.values()])
