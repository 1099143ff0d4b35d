"""A fitted scikit-learn classifier as an integer model, checked against it on a whole table."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from blindfair import cells, tables
from blindfair.encoding import Encoding
from blindfair.errors import InputError
from blindfair.importers.probe import CategoryEffect, NumberEffect, Probe
from blindfair.model import Model

MIN_AGREEMENT = 0.995


@dataclass(frozen=True)
class Imported:
    model: Model
    agreement: float  # the share of the table's rows that it decides as the estimator does


def convert(
    estimator: Any,
    table: tables.TableSource,
    *,
    favourable: object = None,
    weight_bits: int = 16,
    number_bits: int = 12,
) -> Imported:
    """`table` should be the training table: numbers are clipped to its range.

    `favourable` is the class that is good for the person. It may be left out if the classes are
    0 and 1, or False and True, and the second is favourable.
    """
    Encoding(weight_bits=weight_bits, number_bits=number_bits, columns=())  # checks the bits
    good_class = _favourable_class(estimator, favourable)
    frame = tables.read_table(table)
    tables.require_rows(frame)
    probe = Probe(estimator, frame, sign=1 if good_class == estimator.classes_[1] else -1)
    effects = probe.effects()
    _check_linear(probe, effects)

    wanted = probe.call("predict", probe.inputs) == good_class
    results = []
    for clip_outliers in (False, True):
        columns, theta = [], [probe.base_score]
        for effect in effects:
            column, coefficients, offset = effect.encoded(number_bits, clip_outliers)
            theta[0] += offset
            if column and any(coefficients):
                columns.append(column)
                theta += coefficients
        encoding = Encoding(weight_bits=weight_bits, number_bits=number_bits, columns=columns)
        model = Model.from_logits(encoding, theta)
        results.append(Imported(model, float(np.mean(model.decide(frame) == wanted))))
    best = max(results, key=lambda result: result.agreement)
    # One row on the very edge does not condemn the import of a small table.
    if best.agreement < MIN_AGREEMENT and round((1 - best.agreement) * frame.height) > 1:
        raise InputError(
            f"The integer model decides only {best.agreement:.1%} of the table's rows as the "
            f"estimator does, and {MIN_AGREEMENT:.1%} is required. Use more bits, clip extreme "
            "values, or move a custom threshold into the intercept."
        )
    return best


def _favourable_class(estimator: Any, favourable: object) -> Any:
    classes = np.asarray(getattr(estimator, "classes_", ())).tolist()
    if len(classes) != 2 or not hasattr(estimator, "decision_function"):
        raise InputError(
            "Only a fitted linear classifier of two classes can be imported, such as "
            "LogisticRegression or LinearSVC. To test any other model, audit its decisions."
        )
    keys = [cells.key(str(value)) for value in classes]
    if favourable is None and keys == ["0", "1"]:
        return classes[1]
    if favourable is None or cells.key(str(favourable)) not in keys:
        choices = cells.listed([str(value) for value in classes])
        raise InputError(f"Name the favourable class, one of {choices}.")
    return classes[keys.index(cells.key(str(favourable)))]


def _check_linear(probe: Probe, effects: list[NumberEffect | CategoryEffect]) -> None:
    summed = probe.base_score + sum(effect.on_table() for effect in effects)
    # Loose enough for an estimator that computes in 32 bits.
    tolerance = 1e-3 * (np.abs(probe.scores) + np.median(np.abs(probe.scores)))
    if not (np.abs(summed - probe.scores) <= tolerance).all():
        raise InputError(
            "The estimator's score is not additive: it is not a sum of one straight line for "
            "each number and one value for each category. Put products, logarithms and bins into "
            "the table as columns of their own and fit it again, or audit its decisions instead."
        )
