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
    """`Model.from_sklearn`, which describes the arguments, and the agreement too."""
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
