"""Other libraries' models, read into a model family and checked against their own decisions.

estimators.py, saved.py   a fitted estimator or a file as a `Source`
pipeline.py, sample.py    what its steps say about the table, and the table as it takes it
sklearn_models.py, boosters.py, *_format.py, points_table.py   each library's own rules
probe.py, readings.py, steps.py   what the steps do to each column, measured
additive.py, ensemble.py  the same model over the table's own columns
conversion.py             the cut-off, and the check of agreement
"""

from blindfair.importers.conversion import MIN_AGREEMENT, Converted
from blindfair.importers.estimators import from_estimator
from blindfair.importers.saved import from_file, from_points

__all__ = ["MIN_AGREEMENT", "Converted", "from_estimator", "from_file", "from_points"]
