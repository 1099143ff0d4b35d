"""Reading the modeler's training table for a job. Every refusal here comes before any spending."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from blindfair import cells, tables
from blindfair.documents.wishes import InUse
from blindfair.encoding import Encoding, fit_encoding
from blindfair.errors import InputError
from blindfair.model import Model
from blindfair_services.protocols.targeted import Goal, Rival, Task
from blindfair_services.store.tables import Places, StoredTable

_SAMPLE_ROWS = 1 << 14  # an encoding is fitted to at least so many rows,
_SAMPLE_CELLS = 1 << 21  # and to more while they are cheap
_FAVOURABLE = {"1": "0", "true": "false", "yes": "no"}  # decisions that need no explaining


def labels_of(table: StoredTable, places: Places) -> NDArray[np.bool_]:
    labels = table.labels(places)
    if labels.all() or not labels.any():
        raise InputError("Everyone who takes part has the same label. Check the table.")
    return labels


def encoded(table: StoredTable, places: Places) -> tuple[Encoding, NDArray[np.uint16]]:
    """For the paper's methods."""
    told = table.declared
    sample = _sample(table, places)
    encoding = fit_encoding(sample, categorical=told.categorical, missing=told.missing)
    return encoding, table.levels(places, encoding, strict=True)


def task_for(table: StoredTable, places: Places, goal: Goal, against: Sequence[InUse]) -> Task:
    sample, rivals, declared = _sample(table, places), [], table.declared
    decided: list[str] = []  # columns of decisions are not features
    for in_use in against:
        if in_use.model_json is not None:
            rivals.append(_model_in_use(table, places, in_use.name, in_use.model_json))
            continue
        name, favourable = in_use.name, None
        if "=" in name and cells.key(name) not in map(cells.key, sample.columns):
            name, favourable = name.rsplit("=", 1)
        decided.append(tables.column(sample, name).name)
        rivals.append(Rival(in_use.name, _decisions(table, decided[-1], favourable)[places], None))
    names = [name for name in sample.columns if name not in decided]
    labels = labels_of(table, places)
    return Task.gather(
        goal, labels, sample, names, declared, lambda read: table.read(places, read), rivals
    )


def _sample(table: StoredTable, places: Places) -> pl.DataFrame:
    return table.features(places[: max(_SAMPLE_ROWS, _SAMPLE_CELLS // len(table.columns))])


def _model_in_use(table: StoredTable, places: Places, name: str, document: str) -> Rival:
    try:
        family = Model.from_json(document).family
        scores = table.read(places, lambda part: family.scores(family.layout.read(part)))
    except InputError as error:
        raise InputError(f"The model {name!r} cannot read the training table. {error}") from None
    return Rival(name, scores >= 0, scores.astype(np.float64))


def _decisions(table: StoredTable, name: str, favourable: str | None) -> NDArray[np.bool_]:
    """Of every row, in the table's order, so that a refusal names the right one."""
    column = table.features(np.arange(table.rows)).select(name)
    if favourable is None:
        found = {cells.key(text) for text in tables.texts(column, name).drop_nulls().unique()}
        plain = [yes for yes, no in _FAVOURABLE.items() if found <= {yes, no}]
        if not plain:
            raise InputError(
                f"Column {name!r} does not hold 1 and 0, true and false, or yes and no. "
                f"Name its favourable decision, as {name}=VALUE."
            )
        favourable = plain[0]
    return tables.labels(column, name, favourable)
