"""Reading the modeler's training table for a job. Every refusal here comes before any spending."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from blindfair import cells, tables
from blindfair.crypto.shares import KEY
from blindfair.documents.loaded_columns import LoadedColumns
from blindfair.documents.requirements import InUse
from blindfair.encoding import Encoding, fit_encoding
from blindfair.errors import InputError
from blindfair.model import Model
from blindfair_services.cohorts.matching import RowNumbers
from blindfair_services.cohorts.shares import Bytes
from blindfair_services.cohorts.store import StoredCohort
from blindfair_services.cohorts.tables import StoredTable, opened
from blindfair_services.runtime.codes import Refusal
from blindfair_services.runtime.database import Database
from blindfair_services.training.search.features import Reader
from blindfair_services.training.targeted import Goal, Incumbent, Task, Validation

_SAMPLE_ROWS = 1 << 14  # an encoding is fitted to at least so many rows,
_SAMPLE_CELLS = 1 << 21  # and to more while they are cheap
_VALIDATION_ROWS, _VALIDATION_CELLS = 1 << 17, 1 << 23  # a larger table is sampled
_FAVOURABLE = {"1": "0", "true": "false", "yes": "no"}  # decisions that need no explaining


def labels_of(table: StoredTable, places: RowNumbers) -> NDArray[np.bool_]:
    labels = table.labels(places)
    if labels.all() or not labels.any():
        raise InputError("Everyone who takes part has the same label. Check the table.")
    return labels


def encoded(table: StoredTable, places: RowNumbers) -> tuple[Encoding, NDArray[np.uint16]]:
    """An encoding and the rows' levels, as the paper's methods need them."""
    declared = table.declared
    sample = _sample(table, places)
    encoding = fit_encoding(sample, categorical=declared.categorical, missing=declared.missing)
    return encoding, table.levels(places, encoding, strict=True)


@dataclass(frozen=True, repr=False)
class ValidationRows:
    name: str
    subjects: Bytes  # of the whole table
    features: pl.DataFrame  # of all its rows, or of a sample if it is very large
    labels: NDArray[np.bool_]


def validation_rows(
    database: Database, cohort: StoredCohort, name: str | None
) -> ValidationRows | None:
    if name is None:
        return None
    try:
        with opened(database, cohort, name, "training") as table:
            most = min(_VALIDATION_ROWS, _VALIDATION_CELLS // len(table.columns))
            places = np.sort(np.random.default_rng(0).permutation(table.rows)[:most])  # no secret
            return ValidationRows(
                name, table.subjects, table.features(places), table.labels(places)
            )
    except Refusal:
        raise InputError(
            f"Cohort {cohort.terms.name} has no table {name!r} to validate on. Store one with "
            "`blindfair load --name NAME`, with its label, and then give that name."
        ) from None


def task_for(
    table: StoredTable,
    places: RowNumbers,
    goal: Goal,
    against: Sequence[InUse],
    validation: ValidationRows | None,
) -> Task:
    sample, incumbents, fresh_incumbents = _sample(table, places), [], []
    read = partial(table.read, places)
    decided: list[str] = []  # columns of decisions are not features
    for in_use in against:
        if in_use.model_json is not None:
            model = Model.from_json(in_use.model_json)
            incumbents.append(_model_in_use(in_use.name, model, "training", read))
            if validation:
                fresh_incumbents.append(
                    _model_in_use(in_use.name, model, "validation", validation.features.pipe)
                )
            continue
        name, favourable = in_use.name, None
        if "=" in name and cells.key(name) not in map(cells.key, sample.columns):
            name, favourable = name.rsplit("=", 1)
        decided.append(tables.column(sample, name).name)
        # Of every row, in the table's order, so that a refusal names the right one.
        decisions = _decisions(table.features(np.arange(table.rows)), decided[-1], favourable)
        incumbents.append(Incumbent(in_use.name, decisions[places], None))
        if validation:
            with _explained(f"The validation table must hold the decisions of {in_use.name!r}."):
                decisions = _decisions(validation.features, decided[-1], favourable)
            fresh_incumbents.append(Incumbent(in_use.name, decisions, None))
    return Task.gather(
        goal,
        labels_of(table, places),
        sample,
        [name for name in sample.columns if name not in decided],
        table.declared,
        read,
        incumbents,
        _validation(validation, table, fresh_incumbents) if validation else None,
        LoadedColumns.from_json(table.about_json) if table.about_json else None,
    )


def _sample(table: StoredTable, places: RowNumbers) -> pl.DataFrame:
    return table.features(places[: max(_SAMPLE_ROWS, _SAMPLE_CELLS // len(table.columns))])


def _validation(
    rows: ValidationRows, training: StoredTable, incumbents: list[Incumbent]
) -> Validation:
    ours, theirs = (subjects.view(f"S{KEY}") for subjects in (rows.subjects, training.subjects))
    if in_both := np.count_nonzero(np.isin(ours, theirs)):
        raise InputError(
            f"The validation table {rows.name!r} has {in_both:,} of the training table's ids. "
            "Load only other people, under ids of their own. Nothing was spent."
        )
    return Validation(rows.name, rows.features, rows.labels, tuple(incumbents))


@contextmanager
def _explained(context: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{context} {error}") from None


def _model_in_use(name: str, model: Model, table: str, read: Reader) -> Incumbent:
    with _explained(f"The model {name!r} cannot read the {table} table."):
        scores = read(lambda part: model.scores(model.family.architecture.read(part)))
    return Incumbent(name, scores >= 0, scores.astype(np.float64))


def _decisions(table: pl.DataFrame, name: str, favourable: str | None) -> NDArray[np.bool_]:
    if favourable is None:
        found = {cells.key(text) for text in tables.texts(table, name).drop_nulls().unique()}
        plain = [yes for yes, no in _FAVOURABLE.items() if found <= {yes, no}]
        if not plain:
            raise InputError(
                f"Column {name!r} does not hold 1 and 0, true and false, or yes and no. "
                f"Name its favourable decision, as {name}=VALUE."
            )
        favourable = plain[0]
    return tables.labels(table, name, favourable)
