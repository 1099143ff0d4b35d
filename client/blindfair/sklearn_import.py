"""A fitted estimator as a `Model`, with how well the two agree."""

from dataclasses import dataclass

from blindfair.importers import from_estimator
from blindfair.model import Model
from blindfair.table_source import TableSource


@dataclass(frozen=True)
class Imported:
    model: Model
    agreement: float  # the proportion of the table's rows that it decides as the estimator does


def convert(
    estimator: object,
    table: TableSource,
    *,
    favourable: object = None,
    threshold: float | None = None,
    cutoff: float | None = None,
    weight_bits: int | None = None,
    number_bits: int | None = None,
) -> Imported:
    """Import an estimator as `Model.from_sklearn` does, and say how well the two agree.

    Args:
        estimator: A fitted classifier of two classes, or a pipeline that ends in one.
        table: The estimator's training table.
        favourable: The class that is good for the person. Leave it out if it is the 1 of 0 and 1.
        threshold: The least probability of that class that is a favourable decision. By default the
            estimator's `predict` decides.
        cutoff: For an optbinning Scorecard, the least points that are favourable. For a booster
            that gives raw scores, the score above which it chooses the later class.
        weight_bits: For a linear model, the precision of a weight, in bits.
        number_bits: For a linear model, the precision of a number, in bits.

    Returns:
        The `model`, and in `agreement` the proportion of rows that it decides as the estimator
        does.
    """
    converted = from_estimator(
        estimator,
        table,
        favourable=favourable,
        threshold=threshold,
        cutoff=cutoff,
        weight_bits=weight_bits,
        number_bits=number_bits,
    )
    assert converted.agreement is not None  # an estimator can always be asked
    return Imported(Model.of(converted.family), converted.agreement)
