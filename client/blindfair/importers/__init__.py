"""Other libraries' models, read into a model family and checked against their own decisions.

In the order of an import:

    estimators.py, saved.py    a fitted estimator, or a file, as a `Source`
    sklearn_models.py, boosters.py, *_format.py, points_table.py    each library's own rules
    cityhash.py                the hash by which CatBoost knows a category
    parsing.py                 a file's limits, and the refusal of fields that are not known
    contradictions.py          where saved trees and their table do not fit together
    comparison.py, isolated.py    what a file's library or a column of the table says it decides
    pipeline.py, sample.py     what the steps say about the table, and the table as they take it
    probe.py, readings.py, steps.py    what the steps do to each column, measured
    additive.py, ensemble.py, network.py    the same model over the table's own columns
    conversion.py              the cut-off, and the check of agreement
"""

from blindfair.importers.conversion import MIN_AGREEMENT, Converted
from blindfair.importers.estimators import from_estimator
from blindfair.importers.saved import from_file, from_points

__all__ = ["MIN_AGREEMENT", "Converted", "from_estimator", "from_file", "from_points"]
